/* Follows one name: the file that has it, and after a rotation the rest of that file and then the next. */
#ifndef OPERATORS_FILES_TAIL_H
#define OPERATORS_FILES_TAIL_H

#include "operators/files/reader.h"
#include "operators/files/rotation.h"

/* A split's position. */
struct tail_position {
    struct decoder_position decoder;
    struct file_mark mark; /* it covers all that was read */
    int64_t modified_ns;   /* when the mark was taken */
    struct identity identity;
    uint64_t reading; /* from reader_digest */
    bool is_caught_up;
    bool has_left; /* the file lost its name, and is no longer waited for */
};

/* The file that a name is at. It goes to another name if the file does. */
struct tail {
    struct tail_position position;
    struct input input;
    int64_t quiet_since_ns; /* when it was first found to have no more bytes, or 0 */
    bool has_told_stall;
    bool has_seen_end; /* in this attempt; since an earlier one, the file may have grown unwatched */
    /* Once the name has another file: the one to go on with, held open lest it be rotated away too. */
    char *successor_path;
    int successor;
    int64_t leave_at_ns;
};

struct followed {
    char *name;
    spate_split *split; /* NULL while another task has it, and then so is the tail */
    struct tail *tail;
    struct sighting sighting; /* of the file that has the name */
    /* For follow.c */
    struct followed *next_due;
    bool is_listed, is_due, is_loaded, was_renamed;
};

/* What tails share, and tell their follower. */
struct tailing {
    spate_task *task;
    struct rotation rotation;
    int64_t look_by_ns; /* tail_step lowers it if it has to come back */
    bool has_trouble;
    /* Whether another name of this task is at that file; whether another task has that name. */
    bool (*is_taken)(const struct tailing *tailing, struct identity identity);
    bool (*is_foreign)(const struct tailing *tailing, const char *name);
};

struct tail *tail_new(const struct tail_position *position);
void tail_free(struct tail *tail);

/* Lets go of its descriptors, as between two attempts. */
void tail_close(struct tail *tail);
void tail_drop_successor(struct tail *tail);

static inline bool tail_has_file(const struct tail *tail)
{
    return tail->position.identity.inode && !tail->position.has_left;
}

/* Whether the tail's file had the name at the last look. */
static inline bool followed_is_home(const struct followed *file)
{
    return tail_has_file(file->tail) &&
           identity_equals(file->tail->position.identity, file->sighting.identity);
}

/* For a tail without a file: begins this one, or goes on in it if it is back. */
void tail_take_up(struct tail *tail, struct identity identity);

/* Whether tail_step may have something to do. */
bool followed_has_news(const struct followed *file);

/* Whether the name has been without a file for longer than a rotation takes. */
bool followed_is_gone(const struct followed *file, int64_t now_ns);

enum tail_result {
    TAIL_MORE,
    TAIL_PACED,
    TAIL_RESTS,    /* it has read all that there is */
    TAIL_TROUBLED, /* it has reported why it cannot read now */
    TAIL_FAILED,
};

/* Does a little work on a tail that has a file, and emits at most a batch. */
enum tail_result tail_step(struct tailing *tailing, struct followed *file) MUST_CHECK;

/* Says once why the last bytes of an open file that rests have given no row for some time. */
void tail_tell_stall(struct tail *tail, int64_t now_ns);

#endif
