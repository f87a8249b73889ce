/* Keeps a file from being read again when it comes to have another of the followed names, or several. */
#ifndef OPERATORS_FILES_RENAMES_H
#define OPERATORS_FILES_RENAMES_H

#include "operators/files/tail.h"

/* After the names have been sighted: moves each tail to the name that its file has now, and gives the files
 * that are new to their names' tails, if those have none. */
void renames_settle(struct followed **files, size_t count);

#endif
