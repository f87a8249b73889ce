/* Reads files to their ends, one after another. */
#ifndef OPERATORS_FILES_ONCE_H
#define OPERATORS_FILES_ONCE_H

#include "operators/files/bookmark.h"
#include "operators/files/reader.h"

extern const struct reading_way reading_once;

#endif
