/* Messages between tasks as bytes. A batch's buffers are copied as they lie, so nothing is encoded per row.
 */
#ifndef ENGINE_TASK_WIRE_H
#define ENGINE_TASK_WIRE_H

#include "engine/base/error.h"
#include "engine/task/message.h"

size_t wire_size(const struct message *message);

/* Writes wire_size bytes. */
void wire_encode(const struct message *message, char *bytes);

/* Checks every size and offset, so that the batch is safe to use whatever the bytes were. */
int wire_decode(spate_string bytes, struct message **message, struct error *error) MUST_CHECK;

#endif
