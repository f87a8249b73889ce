"""A bolt that splits sentences into words."""
from multilang import emit, receive, send, shake_hands

shake_hands()
while message := receive():
    if message["stream"] == "__heartbeat":
        send(command="sync")
        continue
    for word in message["tuple"][0].split():
        emit(word, anchors=[message["id"]])
    send(command="ack", id=message["id"])
