/* Messages to rows, and rows to messages. docs/connectors/README.md has the rules. */
#ifndef OPERATORS_CONNECTORS_COMMON_PAYLOAD_H
#define OPERATORS_CONNECTORS_COMMON_PAYLOAD_H

#include "operators/formats/format.h"

enum {
    PAYLOAD_MAX_KINDS = 16
};

/* Something that comes beside the payload, such as {"topic", SPATE_STRING}. Any type but float. */
struct metadata_kind {
    const char *name; /* NULL ends the list */
    spate_type type;
};

struct metadata_value {
    bool is_null;
    int64_t number;    /* int, time, bool */
    spate_string text; /* string (repaired if it is not UTF-8), bytes, json (must be valid) */
};

struct payload_message {
    spate_string bytes;
    const struct metadata_value *metadata; /* one for each kind that the connector offers */
    /* A bad row's position is SOURCE#NUMBER:LINE, as in "sensors/7#1042:1". */
    spate_string source;
    uint64_t number;
    spate_string defect; /* unless empty, the message is not read but rejected, for this reason */
};

struct payload_options {
    struct format_options format;
    const spate_node *metadata, *keep;
    bool whole;

    /* Planned */
    const struct metadata_kind *kinds;
    uint32_t kind_count;
    uint32_t metadata_count;  /* fields after those of `format` */
    uint32_t *metadata_kinds; /* by such field */
    uint32_t *kept_fields;    /* of the input; NULL for all */
};

// clang-format off
#define PAYLOAD_AT(at, member) ((at) + offsetof(struct payload_options, member))

/* Rows of an option table, for a struct at this offset. `kinds` is for the help: "topic, qos or retained". */
#define PAYLOAD_READING_OPTIONS(at, kinds)                                                              \
    {"format", SPATE_OPTION_CHOICE, PAYLOAD_AT(at, format.format), .choices = FORMAT_CHOICES,           \
     .help = "By default jsonl if there are `fields`, and otherwise text."},                            \
    FORMAT_FIELDS_OPTION(PAYLOAD_AT(at, format)),                                                       \
    {"metadata", SPATE_OPTION_NODE, PAYLOAD_AT(at, metadata), .choices = "{field: kind}",               \
     .help = "Further fields, for what comes beside the payload: " kinds "."},                          \
    {"whole", SPATE_OPTION_BOOL, PAYLOAD_AT(at, whole), .fallback = "false",                            \
     .help = "Whether text has one row for the whole message, rather than one for each line."},         \
    {"delimiter", SPATE_OPTION_STRING, PAYLOAD_AT(at, format.delimiter),                                \
     .help = "The character between CSV values, or tab; by default a comma, or what a header shows."},  \
    {"header", SPATE_OPTION_BOOL, PAYLOAD_AT(at, format.header), .fallback = "false",                   \
     .help = "Whether each CSV message has a header; without one, the fields are its columns in order."}, \
    FORMAT_SPELLING_OPTIONS(PAYLOAD_AT(at, format))

#define PAYLOAD_WRITING_OPTIONS(at)                                                                     \
    {"format", SPATE_OPTION_CHOICE, PAYLOAD_AT(at, format.format), .choices = FORMAT_CHOICES,           \
     .fallback = "jsonl", .help = "How a message spells its rows."},                                    \
    {"keep", SPATE_OPTION_NODE, PAYLOAD_AT(at, keep), .choices = "[field, ...]",                        \
     .help = "The fields that a message holds; by default all."},                                       \
    {"delimiter", SPATE_OPTION_STRING, PAYLOAD_AT(at, format.delimiter),                                \
     .help = "The character between CSV values, or tab; by default a comma."},                          \
    {"header", SPATE_OPTION_BOOL, PAYLOAD_AT(at, format.header), .fallback = "false",                   \
     .help = "Whether each CSV message starts with the names of the fields."}
// clang-format on

/* ---- Reading ---- */

/* Adds the output fields. `kinds` is static. */
int payload_plan_reading(spate_plan *plan, struct payload_options *options,
                         const struct metadata_kind *kinds) MUST_CHECK;

/* Whether a field shows this kind. The value of any other is not looked at. */
bool payload_wants(const struct payload_options *options, uint32_t kind);

/* For the task's own thread. It takes sealed messages to be in order, and rejects those that go back to an
 * older policy: give each partition its own. */
struct payload_decoder *payload_decoder_new(spate_task *task, const struct payload_options *options);
void payload_decoder_free(struct payload_decoder *decoder); /* accepts NULL */

/* Takes all the rows of a message, which is borrowed. Bad ones are rejected. Good ones collect in a batch,
 * which is emitted when it is full; call payload_flush before spate_split_select, and before next_tuple
 * returns. */
int payload_decode(struct payload_decoder *decoder, const struct payload_message *message) MUST_CHECK;
int payload_flush(struct payload_decoder *decoder) MUST_CHECK;

/* For a message that says that there is no payload: one row whose `fields` are null. Not for sealed rows. */
int payload_take_nulls(struct payload_decoder *decoder, const struct payload_message *message) MUST_CHECK;

/* The rows, good or bad, taken since the last payload_flush: stop at spate_rows_wanted. */
uint64_t payload_rows_taken(const struct payload_decoder *decoder);

/* ---- Writing ---- */

int payload_plan_writing(spate_plan *plan, struct payload_options *options) MUST_CHECK;

struct payload_encoder *payload_encoder_new(spate_task *task, const struct payload_options *options);
void payload_encoder_free(struct payload_encoder *encoder); /* accepts NULL */

/* Appends these rows of an input batch as one message, without a line end after the last. */
int payload_encode(struct payload_encoder *encoder, const spate_batch *batch, uint32_t first, uint32_t count,
                   struct buffer *message) MUST_CHECK;

/* For a sink with a message per row: how many rows from `first` on go in the next. That is one, except that
 * a sealed message, which repeats its keys, takes a run of rows that agree in `address` (a column of topics
 * or keys, or NULL). */
uint32_t payload_rows_of_message(const struct payload_options *options, const spate_batch *batch,
                                 uint32_t first, const spate_column *address);

#endif
