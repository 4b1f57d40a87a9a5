"""What a coached model is told when it needs a hint, or its reply is sent back.

A refusal always names a way out, or the model would only repeat itself. A small model calls the
tool that it read last, so advice ends on the way out, and seldom names the refused tool.
"""

ALREADY_DONE = "That is done. If nothing is left to do, answer the task."
ALREADY_READ = "Answer from the result above, or say what it lacks."
SAME_RESULT = "That call would give the same result again. Go on with the task in another way."
LOOK_IT_UP = "You do not know the {name}. Unless you must ask the user, first call {tools}."
ASK_FOR_IT = (
    "You do not know the {name}. Look it up or ask the user. "
    "If no tool does what the user wants, say so."
)
NO_TOOL_FITS = "No tool does that. Give the answer if you have it, or say that you cannot do it."
LEAVE_OUT = "If you call {tool}, leave out the {name}: nobody gave you one."
DO_IT_NOW = "You have not done that yet. Make that call now, or say that you cannot."
POLL_AGAIN = "It is not ready yet, so call {tool} again."
ONLY_LOOK = "Change nothing yet. Look up what you lack, or answer the user."
FOUND_BY = "from {tools}"
ONLY_A_QUESTION = "The user only asked a question. Do not call {tool}: look it up, and answer."
TOLD_NOT_TO = "The user told you not to call {tool}. If the rest is done, answer the user."
LEFT_OUT = "The user said to leave {value} out. Do the rest, or answer the user."
WEIGH_THE_CONDITION = "Say whether the condition holds, or what you still need."
CHECK_FIRST = "First check the condition, with {tool}."
NOT_DONE = "No call has done that. Make that call now, or say that nothing was changed."
NOT_ASKED_FOR = "The user did not ask for {tool}. Ask them, or say what you cannot do."
DOES_NOT_SAY = "That result does not say {state}."
ONLY_THESE = "{name}: only {label} {ids}."
NOT_LISTED = "That list does not mention {name}."
WRONG_ROW = "That item is not for {name}. If none is left that is, tell the user."
MORE_TO_ADD = "The total needs {count} more from the list."
DOES_NOT_HOLD = "The condition does not hold. Tell the user that you changed nothing."
OWN_WORDS = "Reply to the user in your own words."
FIND_WHICH = "First find out which ones, with {tool}."
ROW_LEFT = "That leaves {label} {id}. Do what the task wants with it, or say why not."
LOOK_FIRST = "You do not know that yet. First call {tool}."
WHICH_ACT = (
    "Do not call a tool yet. Which of these does the task ask for?\n"
    "{options}\nAnswer with the letter."
)
NONE_OF_THESE = "None of these."
NOT_WANTED = "The user asked for no such change. Answer them, or say that you cannot do it."
CHANGE_NOTHING = "The user only asked a question. Change no file: answer it."
ANOTHER_FILE = "The user said to leave that file alone. Change another, or say that you cannot."
FIX_THE_CODE = "Leave the tests as they are. Run them, and fix the code that they test."
TESTED_CODE = "The failing test checks the code in {path}."
ONLY_ADD = 'The task only adds, so remove nothing. Use "old_string":"" and give just the new lines.'
ADD_BESIDE = (
    "The task only adds, so remove nothing. "
    "Call edit_file, and repeat old_string in new_string, next to the new text."
)
KEEP_THE_REST = (
    "That would wipe the rest of the file. "
    'Call edit_file with the one line to change, or with "old_string":"" to add at the end.'
)
ONLY_WHAT_IS_NEW = (
    "The file holds that already. "
    "To add a line, give only that line. To change a line, copy that line into old_string."
)
NOT_AT_THE_END = "Nothing may follow that file's end. Copy a line of it into old_string, or answer."
CHECK_THE_FOLDER = "Check the path. The folder that the task speaks of is {folder}/."
WRITE_IT_THERE = "The task wants that file elsewhere. Call write_file with the path {path}."
NAMED_SO = "A file has that name. Call read_file on {path}."
TOO_MANY_MATCHES = "Many more lines match. If the answer is not here, grep for a longer pattern."
EDIT_FAILED = "That edit has failed. Say which line of the file must change, and copy it exactly."
PICK_THE_PLACE = "Call edit_file with the old_string and new_string given for the right line."
RUN_TESTS_FIRST = "You do not know what fails. First call shell with: {command}"
RUN_TESTS_AGAIN = "You do not know yet whether that worked. Call shell with: {command}"
TESTS_PASS = "That passes now. If the task asks for nothing else, tell the user what you changed."
TESTED_FUNCTION = "The failing test calls this. Say which of its lines is wrong, and edit it."
WHICH_ROW = (
    "Do not call a tool yet. Which of these does the user mean?\n{options}\nAnswer with the letter."
)
NOT_SAID = "None of these, or the user did not say."
ASK_WHICH = "You do not know which {name} the user means. Look further, or ask them."
SAY_WHERE_YOU_ARE = (
    "This is the last step. Tell the user what you found or did, and what is not done."
)
