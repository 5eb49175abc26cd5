"""Ctrl-C stops the work in hand. SIGTERM and SIGHUP end the program too, in good order."""

import asyncio
import signal
import threading

from sayso.ui.context import Context


def catch_signals(context: Context) -> None:
    loop, program = asyncio.get_running_loop(), asyncio.current_task()
    if not program or threading.current_thread() is not threading.main_thread():
        return
    attended = context.frontend.attended

    def leave(number: int) -> None:
        loop.remove_signal_handler(number)  # a second one ends it at once
        context.is_leaving = True
        if context.busy and not attended:
            context.interrupt()  # a stopped turn is then the end, and still gives its result
        else:
            program.cancel()

    def stop_work() -> None:
        context.is_leaving = not attended
        context.interrupt()

    loop.add_signal_handler(signal.SIGINT, stop_work)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            loop.add_signal_handler(number, leave, number)
