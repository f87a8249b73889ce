/* The files that a `path` stands for. */
#ifndef OPERATORS_FILES_LISTING_H
#define OPERATORS_FILES_LISTING_H

#include "engine/base/error.h"

bool path_is_pattern(const char *path);

/* In byte order. A path that is no pattern is listed whether or not it exists. */
struct listing {
    char **names;
    size_t count;
};

/* It is empty after a failure, which is ERROR_INVALID if trying again cannot help. */
int listing_init(struct listing *listing, const char *path, struct error *error) MUST_CHECK;
void listing_fini(struct listing *listing);

/* Whether `path` stands for a file of this name, be there one or not. */
bool listing_covers(const char *path, const char *name);

/* A file's split number. It depends on the path alone, so tasks agree on it while files come and go, and it
 * is consecutive for part-1.csv, part-2.csv and so on, which spreads those evenly. */
uint64_t listing_split_number(const char *path);

#endif
