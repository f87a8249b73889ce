/* Reads the files of a path as one table, and again as a new edition whenever any of them has changed. */
#ifndef OPERATORS_FILES_RELOAD_H
#define OPERATORS_FILES_RELOAD_H

#include "operators/files/reader.h"

/* The position of the only split. */
struct reload_position {
    struct decoder_position decoder;
    uint64_t file;   /* how many of the edition's files are done */
    uint64_t digest; /* of their names, identities, sizes and times, and of how they are read */
    int64_t edition; /* when it was begun, or 0 if it was given up */
    bool is_reading;
    bool has_loaded; /* some edition was read to its end */
};

extern const struct reading_way reloading;

#endif
