/* Where a sink's bytes go: a file, a new part in a folder, or standard output. */
#ifndef OPERATORS_FILES_OUTPUT_H
#define OPERATORS_FILES_OUTPUT_H

#include <spate.h>

#include "engine/base/error.h"

/* Zero is a closed one. It is used on one thread. */
struct output {
    char *name;
    int descriptor;
    bool is_regular;
    uint64_t size; /* written so far, in whole lines */
};

enum {
    OUTPUT_NO_READER = -1 /* the path is a FIFO that nothing has open yet: try again */
};

void output_open_standard(struct output *output);

/* Locks the file against other sinks, then empties it. */
int output_open_file(struct output *output, const char *path, struct error *error) MUST_CHECK;

/* Makes the folder, whose path ends in a slash, and in it a file of a name that was not taken, such as
 * part-20200131T120000Z-0007.csv. */
int output_open_part(struct output *output, const char *folder, int64_t start_time, uint32_t task_id,
                     const char *extension, struct error *error) MUST_CHECK;

/* Writes whole lines. After a failure, a file ends with those of the last call that succeeded. */
int output_write(struct output *output, spate_string lines, struct error *error) MUST_CHECK;

/* Makes a file durable, which is also when some file systems first report that they are full. */
int output_sync(struct output *output, struct error *error) MUST_CHECK;

void output_close(struct output *output);

#endif
