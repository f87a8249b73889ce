/* Follows the files of a path or a pattern as they grow, come and go. */
#ifndef OPERATORS_FILES_FOLLOW_H
#define OPERATORS_FILES_FOLLOW_H

#include "operators/files/tail.h"

extern const struct reading_way following;

#endif
