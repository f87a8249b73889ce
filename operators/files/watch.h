/* Says that something may have changed in some folders. It misses what other machines write and what lies
 * behind a symbolic link, so its user must look now and then as well. */
#ifndef OPERATORS_FILES_WATCH_H
#define OPERATORS_FILES_WATCH_H

#include "engine/base/buffer.h"

struct watch {
    int descriptor;            /* becomes readable on a change; -1 if the system has none to spare */
    struct buffer last_folder; /* that was added since watch_clear */
};

void watch_init(struct watch *watch);
void watch_fini(struct watch *watch);

/* Adds the folder of a file, or that in which the search for a pattern begins. Repeating it is harmless. */
void watch_folder_of(struct watch *watch, const char *path);

/* Forgets the changes so far, and returns whether there were any. */
bool watch_clear(struct watch *watch);

#endif
