/* The messages of a runner that may see protected rows. Only the lines that it has marked go to the
 * coordinator. All others stay in a file on the worker, and the coordinator hears how many they are. */
#ifndef WORKER_SUPERVISOR_PRIVATE_LOG_H
#define WORKER_SUPERVISOR_PRIVATE_LOG_H

#include "engine/base/buffer.h"

enum {
    PRIVATE_LOG_MAX_BYTES = 16 << 20,      /* then the file replaces the one before it, PATH.1 */
    PRIVATE_LOG_MAX_LINE_BYTES = 16 << 10, /* the rest is left out */
};

struct private_log {
    char *path;
    char *place; /* the path and the worker, for messages */
    char *topology;
    char *mark; /* random, so that no row can pass for it */
    uint64_t kept_count, told_count;
    bool has_told_of_loss;
};

struct private_log *private_log_new(const char *worker_folder, const char *worker, const char *topology);
void private_log_free(struct private_log *log); /* accepts NULL */

/* Both append what the coordinator may see. The count is told each time that it has grown tenfold, and at the
 * end. */
void private_log_sift(struct private_log *log, const char *text, size_t size, struct buffer *open_lines);
void private_log_end(struct private_log *log, struct buffer *open_lines);

#endif
