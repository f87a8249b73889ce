/* An open file, pipe or device that takes whole lines. */
#ifndef OPERATORS_FILES_OUTPUT_H
#define OPERATORS_FILES_OUTPUT_H

#include <spate.h>

#include "engine/base/error.h"

enum {
    OUTPUT_FILE_MODE = 0666, /* less the umask */
    OUTPUT_FOLDER_MODE = 0777,
};

/* Zero is a closed one. It is used on one thread. */
struct output {
    char *name;
    int descriptor;
    bool is_regular;
};

/* Takes the descriptor. */
void output_adopt(struct output *output, const char *name, int descriptor, bool is_regular);
void output_open_standard(struct output *output);

/* Opens a FIFO or a device, waiting until a FIFO has a reader. */
int output_open_stream(spate_task *task, struct output *output, const char *path) MUST_CHECK;

/* Appends whole lines. After a failure, a file ends with those of the last call that succeeded. */
int output_write(spate_task *task, struct output *output, spate_string lines) MUST_CHECK;

void output_close(struct output *output);

/* Makes the next checkpoint wait until the folder's entries are on disk. */
void output_sync_folder_with_checkpoint(spate_task *task, const char *folder);

#endif
