/* Files in a folder or in an S3-compatible store. An address is an absolute path, or s3://BUCKET/KEY.
 *
 * A `struct storage` says how long to keep trying. Its functions block, and are safe from any thread. NULL
 * stands for one that tries once. */
#ifndef ENGINE_STORAGE_STORAGE_H
#define ENGINE_STORAGE_STORAGE_H

#include "engine/base/buffer.h"
#include "engine/base/error.h"

/* What functions return beside error codes. The error itself then has ERROR_FAILED. */
enum storage_problem {
    STORAGE_ABSENT = 16, /* the place is there, and the file is not */
    STORAGE_OUTAGE,      /* it may well pass */
    STORAGE_REFUSAL,     /* it takes a person: wrong credentials, no such bucket, a folder not mounted */
};

/* Whether the status says nothing about the files, and so must not be taken for damage. */
static inline bool storage_is_unavailable(int status)
{
    return status == STORAGE_OUTAGE || status == STORAGE_REFUSAL;
}

enum storage_patience {
    STORAGE_BRIEF,           /* a few tries */
    STORAGE_THROUGH_OUTAGES, /* until it works or is refused */
    STORAGE_ENDLESS,         /* until it works */
};

/* Asked before each try to change anything. */
struct storage_guard {
    bool (*holds)(void *context, uint64_t term); /* or NULL */
    void *context;
    uint64_t term;
};

struct storage_config {
    enum storage_patience patience;
    /* An address that exists for certain, or NULL. If that is missing too, then a file is not absent: the
     * place is not the right one. It is copied. */
    const char *landmark;
    /* The shared storage's address, or NULL. Only within it does a setgid folder share its files with the
     * group. It is copied. */
    const char *shared_root;
    struct storage_guard guard;
};

struct storage;

struct storage *storage_new(const struct storage_config *config);
void storage_free(struct storage *storage); /* accepts NULL */

/* Makes all calls end in an outage, within about a second for those that are under way. */
void storage_cancel(struct storage *storage);

/* Whether a call is trying again, and why. */
bool storage_has_trouble(struct storage *storage, struct error *trouble);

bool storage_is_s3(const char *address);

/* Refuses an address that is not well formed, or for which this process lacks something. It sends nothing. */
int storage_check_address(const char *address, struct error *error) MUST_CHECK;

int storage_find_landmark(struct storage *storage, struct error *error) MUST_CHECK;

/* Appends the file. One of more than `limit` bytes is ERROR_INVALID. */
int storage_read(struct storage *storage, const char *address, size_t limit, struct buffer *content,
                 struct error *error) MUST_CHECK;

/* Atomic and durable. The folder must have been made. */
int storage_write(struct storage *storage, const char *address, const void *bytes, size_t size,
                  struct error *error) MUST_CHECK;

/* For a file that never changes. It is linked, or copied by the server, where that is possible. Between a
 * folder and a store it passes through memory. It is atomic, and in a folder durable once that is synced. */
int storage_copy(struct storage *storage, const char *from, const char *to, struct error *error) MUST_CHECK;

/* A file that is absent counts as removed. */
int storage_remove(struct storage *storage, const char *address, struct error *error);

/* With any missing parents, if the landmark is there. A store needs none. */
int storage_make_folder(struct storage *storage, const char *address, struct error *error) MUST_CHECK;

/* Removes a folder of files. */
int storage_remove_folder(struct storage *storage, const char *address, struct error *error);

enum {
    STORAGE_MAX_ENTRIES = 1 << 20
};

struct storage_entry {
    char *name;
    uint64_t size;
    bool is_folder;
};

struct storage_listing {
    struct storage_entry *entries; /* by name */
    size_t count;
};

/* What is directly in the folder. A missing one has nothing. On failure there is nothing to free. */
int storage_list(struct storage *storage, const char *address, struct storage_listing *listing,
                 struct error *error) MUST_CHECK;
const struct storage_entry *storage_listing_find(const struct storage_listing *listing, const char *name);
void storage_listing_fini(struct storage_listing *listing);

#endif
