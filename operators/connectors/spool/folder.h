/* A spool's folder: its lock, and the file `head` that says whose it is and how far it has come. */
#ifndef OPERATORS_CONNECTORS_SPOOL_FOLDER_H
#define OPERATORS_CONNECTORS_SPOOL_FOLDER_H

#include <spate.h>

#include "engine/base/error.h"

enum {
    SPOOL_VERSION = 1,
    SPOOL_FILE_MODE = 0600,
};

/* Stored. Messages count from 1. */
struct spool_head {
    char magic[8];
    uint64_t version;
    uint64_t identity;
    uint64_t run, attempt; /* that had it last */
    uint64_t released;     /* those before this one are not needed again */
    uint64_t end;          /* those before this one have been on disk; more may have come since */
    uint64_t checksum;
};

struct spool_folder {
    const char *path;
    int descriptor; /* holds the lock */
    int head_descriptor;
    struct spool_head head;
};

/* Makes it if need be, and takes it for this attempt, waiting for an earlier one. Close it even after a
 * failure. */
int spool_folder_open(spate_task *task, struct spool_folder *folder, const char *path) MUST_CHECK;
void spool_folder_close(struct spool_folder *folder);

/* Without a sync: after a power cut, an older head only makes messages come again. */
int spool_folder_write_head(struct spool_folder *folder, struct error *error) MUST_CHECK;

#endif
