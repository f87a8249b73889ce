/* A published stream on disk: a folder that one task writes and its worker's node reads. docs/formats.md has
 * the layout. Elements count only once the head says so, and are never written again after that. */
#ifndef ENGINE_NAMED_LEDGER_H
#define ENGINE_NAMED_LEDGER_H

#include "engine/named/bounds.h"
#include "engine/named/secrecy.h"

#define LEDGER_HEAD_FILE "head.json"

enum {
    LEDGER_VERSION = 1,
    LEDGER_SEGMENT_ELEMENTS = 1 << 14,
    LEDGER_MAX_COUNT = 1024, /* on one worker */
};

struct ledger_head {
    char *name; /* the canonical URI; NULL if there is no head yet */
    struct bounds bounds;
    uint64_t first;                  /* the number that this folder began with */
    int64_t first_time, latest_time; /* of that element and of the latest */
    uint64_t run;                    /* that wrote whatever lies beyond `bounds` */
    struct json_t *schema;           /* {field: type} */
    struct stream_policy policy;
};

/* The stream's folder within `root`, which the caller frees. */
char *ledger_folder(const char *root, const char *name);

int ledger_head_read(const char *folder, struct ledger_head *head, struct error *error) MUST_CHECK;
int ledger_head_write(const char *folder, const struct ledger_head *head, bool is_durable,
                      struct error *error) MUST_CHECK;
void ledger_head_fini(struct ledger_head *head);

/* The lowest number that the next publisher may use, because another worker has used those below. */
int ledger_floor_write(const char *folder, uint64_t floor, struct error *error) MUST_CHECK;
int ledger_floor_read(const char *folder, uint64_t *floor, struct error *error) MUST_CHECK;

/* The descriptor is -1 if another task has the lock. */
int ledger_lock(const char *folder, int *descriptor, struct error *error) MUST_CHECK;
void ledger_unlock(const char *folder, int descriptor);
bool ledger_is_locked(const char *folder);

/* The two files of one segment. Zero is closed. */
struct ledger_segment {
    bool is_open;
    uint64_t number;
    int rows, index;
};

void ledger_segment_close(struct ledger_segment *segment);

/* Appends an element that the head counts, or element 0, which is kept for good. `segment` holds the files
 * open for the next call with this folder. */
int ledger_read(const char *folder, const struct ledger_head *head, struct ledger_segment *segment,
                uint64_t number, struct buffer *element, struct error *error) MUST_CHECK;

/* Set the first three members, and zero the rest. */
struct ledger_writer {
    const char *folder;
    bool is_durable;
    uint64_t next;
    struct ledger_segment segment;
    uint64_t rows_size;        /* of the file, with what is buffered */
    struct buffer rows, index; /* not yet written */
};

int ledger_append(struct ledger_writer *writer, spate_string element, struct error *error) MUST_CHECK;
int ledger_flush(struct ledger_writer *writer, struct error *error) MUST_CHECK;
int ledger_sync(struct ledger_writer *writer, struct error *error) MUST_CHECK; /* after flushing */
void ledger_writer_fini(struct ledger_writer *writer);

/* Removes the segments that end before `oldest`. */
void ledger_trim(const char *folder, uint64_t oldest);

#endif
