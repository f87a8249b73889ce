/* What one look at a file shows. */
#ifndef OPERATORS_FILES_SIGHTING_H
#define OPERATORS_FILES_SIGHTING_H

#include "engine/base/common.h"

/* It survives a rename, and is stored in checkpoints. The device is left out, as a reboot can renumber it. */
struct identity {
    uint64_t inode;  /* 0 for no file */
    int64_t born_ns; /* tells a reused inode; 0 where the file system does not record it */
};

/* All zero unless a regular file was found. */
struct sighting {
    struct identity identity;
    uint64_t device;
    uint64_t size;
    int64_t modified_ns;
    uint64_t links;
};

/* Without a file, errno says why; it is 0 for one that is not regular. */
struct sighting sight_path(const char *path);
struct sighting sight_descriptor(int descriptor);

static inline bool identity_equals(struct identity one, struct identity other)
{
    return one.inode == other.inode && one.born_ns == other.born_ns;
}

#endif
