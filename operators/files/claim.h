/* Takes a regular file for a sink, and brings it to where the attempt starts. */
#ifndef OPERATORS_FILES_CLAIM_H
#define OPERATORS_FILES_CLAIM_H

#include "operators/files/compression.h"
#include "operators/files/note.h"
#include "operators/files/output.h"

/* In `prepare`. Locks the file and passes its fence. A fresh start then empties it, a recovery cuts it back
 * to the note, and any other start keeps what it holds. It ends with a whole line, and `header` if it was
 * empty. If `header` is compressed, the file must be so too. The caller closes `output`, also on failure. */
int claim_file(spate_task *task, const char *path, const struct note *note, spate_string header,
               struct output *output) MUST_CHECK;

#endif
