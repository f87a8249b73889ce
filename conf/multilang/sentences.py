"""A spout. It ends its stream by exiting."""
from multilang import emit, receive, send, shake_hands

SENTENCES = ["the river is in spate", "the rain feeds the river", "the river meets the sea", "rain again"]

waiting = SENTENCES * shake_hands()["rounds"]
while waiting:
    if receive()["command"] == "next":
        emit(waiting.pop())
    send(command="sync")
