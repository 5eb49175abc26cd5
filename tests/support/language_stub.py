"""A language server for tests. A line with BAD is an error; CRASH, HANG and SLOW do as they say."""

import json
import os
import sys
import time


def send(**message):
    body = json.dumps(message).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    sys.stdout.buffer.flush()


def errors_in(text):
    if "CRASH" in text:
        sys.exit("error: no memory")
    while "HANG" in text or ("SLOW" in text and not os.path.exists("go")):
        time.sleep(0.01)
    if "WRITE" in text:
        text = f"BAD writable: {os.access('.', os.W_OK)}"
    return [
        {"range": {"start": {"line": row}}, "message": line, "severity": 2 if "?" in line else 1}
        for row, line in enumerate(text.split("\n"))
        if "BAD" in line
    ]


texts = {}
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    method, given = message["method"], message["params"]
    document = given.get("textDocument", {})
    if method == "initialize":
        send(id=message["id"], result={"capabilities": {"diagnosticProvider": {"a": 1}}})
    elif method in ("textDocument/didOpen", "textDocument/didChange"):
        texts[document["uri"]] = given.get("contentChanges", [document])[0]["text"]
    elif method == "textDocument/diagnostic":
        send(id=message["id"], result={"items": errors_in(texts[document["uri"]])})
