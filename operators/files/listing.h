/* The files that a `path` stands for, as the splits of a spout. */
#ifndef OPERATORS_FILES_LISTING_H
#define OPERATORS_FILES_LISTING_H

#include <spate.h>

bool path_is_pattern(const char *path);

/* Offers a split, named by its path, for each file. Fails a fresh task if there is none. */
int listing_offer_splits(spate_task *task, const char *path);

/* Whether `path` stands for a file of this name, be there one or not. */
bool listing_covers(const char *path, const char *name);

/* A file's split number. It depends on the path alone, so tasks agree on it while files come and go, and it
 * is consecutive for part-1.csv, part-2.csv and so on, which spreads those evenly. */
uint64_t listing_split_number(const char *path);

#endif
