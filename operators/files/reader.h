/* What the ways of reading share: the options of `read`, a file that is being decoded, and the pace. */
#ifndef OPERATORS_FILES_READER_H
#define OPERATORS_FILES_READER_H

#include "operators/files/source.h"
#include "operators/formats/decoder.h"

struct read_options {
    const char *path;
    const char *encoding;
    double rate;
    bool shared;
    bool follow;
    const char *reload;
    int64_t part_bytes;
    struct format_options format;
    /* From `plan` */
    const struct reading_way *way;
    int64_t reload_ns;
    uint32_t dividing_tasks; /* among how many a large file is divided; 0 if none is */
};

/* A task's context. */
struct reader {
    void *state; /* the way's, zero at first */
    uint64_t rows_read, bytes_read;
    bool has_pipe;          /* which does not say how much is to come */
    uint64_t expected_rows; /* read or left, as estimated at this time: */
    int64_t estimated_at_ns;
    int64_t pace_start_ns; /* when the first of `paced_rows` was due */
    uint64_t paced_rows;
    double missed_rows; /* what `rate` allowed while it was held back, until it is on pace again */
};

/* The callbacks are those of a spout. */
struct reading_way {
    const char *state_layout;
    size_t state_size;
    int (*prepare)(spate_task *task, void *state); /* optional */
    void (*cleanup)(void *state);
    int (*open_split)(spate_task *task, void *state, spate_split *split);
    void (*close_split)(void *state, spate_split *split);
    int (*next_tuple)(spate_task *task, void *state);
    int (*on_tick)(spate_task *task, void *state); /* if it asks for ticks */
    uint64_t (*bytes_left)(const void *state);
};

/* Zero is closed. It must not move while it is open. */
struct input {
    spate_task *task;
    char *name; /* for messages */
    struct source *source;
    struct decoder *decoder;
    struct decoder_position *position;
    bool is_hungry; /* the source must be read before there are more rows */
};

/* Takes over the descriptor, or opens `path` if that is -1. */
int input_open(struct input *input, spate_task *task, const char *path, int descriptor,
               struct decoder_position *position, struct error *error) MUST_CHECK;
void input_close(struct input *input);

enum input_result {
    INPUT_MORE,
    INPUT_PACED, /* `rate` allows no row now; the task will be woken for the next */
    INPUT_END,
    INPUT_UNREADABLE, /* see the error */
    INPUT_FAILED,     /* and so has the task */
};

/* Emits a batch of rows from an input that is not hungry. */
enum input_result input_emit(struct input *input, spate_split *split, struct error *error) MUST_CHECK;

/* For a result of input_emit other than INPUT_END: what next_tuple is to return. */
int input_status(const struct input *input, enum input_result result, const struct error *error);

/* Fails the task for what source_read has reported. */
int reader_fail(spate_task *task, const struct error *error);

/* A digest of the options that give an offset its meaning. */
uint64_t reader_digest(const struct read_options *options);

void reader_report_backlog(spate_task *task, bool must_be_fresh);

#endif
