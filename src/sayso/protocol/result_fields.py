"""The fields of a tool's result that the agent acts on."""

HOOK_FEEDBACK = "hook_feedback"  # from hooks, for the model
HOOK_NOTICE = "hook_notice"  # from hooks, for the user
FOLDER_INSTRUCTIONS = "folder_instructions"  # of a subfolder that the call is the first to reach
REMEMBERED = "remembered"  # the note that was saved
RECALLED = "saved_notes"  # those that were looked up, as a Markdown list
DIAGNOSTICS = "diagnostics"  # the errors that an edit has made, from a language server
NEWS = "news"  # what has happened since the last call, for the model
NOTICE = "notice_to_user"  # the same, for the user
RUNNING = "running"  # the command goes on in the background
