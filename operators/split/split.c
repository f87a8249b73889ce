#include <spate.h>
#include <string.h>

#include "engine/base/suggest.h"
#include "engine/topology/editions.h"
#include "engine/topology/sealing.h"
#include "operators/split/words.h"

enum {
    SHORT_PIECE_BYTES = 16,
    USUAL_TEXT_BYTES = 15 << 10, /* of a batch of words */
};

struct split_options {
    const char *field_name;
    const char *as;
    const char *separator;
    uint32_t field;
};

struct splitter {
    spate_task *task;
    uint32_t field;
    const spate_batch *input;

    /* The batch being made. */
    spate_column *pieces; /* NULL until it has a row */
    uint32_t count;
    size_t repeated_bytes;              /* of the other fields */
    uint16_t sources[SPATE_BATCH_ROWS]; /* each piece's input row, unless nothing is repeated */

    struct word_scanner words;
};

/* ---- Planning ---- */

static int refuse_unknown_field(spate_plan *plan, const spate_schema *input, const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (uint32_t i = 0; i < input->count; i++)
        suggestion_offer(&suggestion, input->fields[i].name);
    struct error error;
    error_format(&error, ERROR_INVALID, "its input has no field '%s'", name);
    suggestion_append(&suggestion, &error);
    return spate_plan_error(plan, spate_plan_option(plan, "field"), "%s", error.message);
}

static int plan(spate_plan *plan, void *untyped)
{
    struct split_options *options = untyped;
    plan_keep_editions(plan);
    const spate_schema *input = spate_plan_input(plan, 0);
    int field = spate_schema_find(input, options->field_name);
    if (field < 0)
        return refuse_unknown_field(plan, input, options->field_name);
    options->field = (uint32_t)field;
    spate_type type = input->fields[field].type;
    if (input->fields[field].seal)
        return plan_refuse_scheme(plan, spate_plan_option(plan, "field"), "split", &input->fields[field],
                                  SCHEME_COUNT);
    if (type != SPATE_STRING && type != SPATE_BYTES)
        return spate_plan_error(plan, spate_plan_option(plan, "field"),
                                "only a string or bytes can be split, and '%s' has the type %s",
                                options->field_name, spate_type_name(type));
    if (options->separator && !*options->separator)
        return spate_plan_error(plan, spate_plan_option(plan, "separator"),
                                "'separator' is empty; leave it out to split at white space");

    for (uint32_t i = 0; i < input->count; i++)
        if (i != options->field &&
            plan_add_field(plan, SPATE_DEFAULT_STREAM, input->fields[i], NULL) != SPATE_OK)
            return SPATE_FAILED;
    return spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, options->as ? options->as : options->field_name,
                                type, spate_plan_option(plan, "as"));
}

/* ---- Making batches ---- */

static const spate_column *source_column(const struct splitter *splitter)
{
    return splitter->input->columns[splitter->field];
}

static int emit_pieces(struct splitter *splitter)
{
    const spate_batch *input = splitter->input;
    spate_batch *output = spate_batch_new(input->width, splitter->count);
    spate_column **next = output->columns;
    for (uint32_t i = 0; i < input->width; i++)
        if (i != splitter->field)
            *next++ = spate_column_take(input->columns[i], splitter->sources, splitter->count);
    *next = splitter->pieces;
    if (input->times)
        output->times = spate_column_take(input->times, splitter->sources, splitter->count);
    splitter->pieces = NULL;
    splitter->count = 0;
    splitter->repeated_bytes = 0;
    return spate_emit_batch(splitter->task, SPATE_DEFAULT_STREAM, output);
}

static int emit_if_full(struct splitter *splitter)
{
    assert(splitter->pieces);
    size_t bytes = splitter->pieces->offsets[splitter->count] + splitter->repeated_bytes;
    return splitter->count == SPATE_BATCH_ROWS || bytes > SPATE_BATCH_BYTES ? emit_pieces(splitter)
                                                                            : SPATE_OK;
}

/* Appends ranges of the source's text, which are in order and for which the batch has rows to spare. */
static inline void append_pieces(struct splitter *splitter, const uint32_t *starts, const uint32_t *ends,
                                 uint32_t count)
{
    if (!splitter->pieces) {
        splitter->pieces = spate_column_new(source_column(splitter)->type, SPATE_BATCH_ROWS);
        spate_column_reserve_text(splitter->pieces,
                                  MIN_OF(source_column(splitter)->text_capacity, USUAL_TEXT_BYTES));
    }
    uint32_t *offsets = splitter->pieces->offsets + splitter->count, end = offsets[0];
    spate_column_reserve_text(splitter->pieces, (size_t)end + ends[count - 1] - starts[0]);
    const char *from = source_column(splitter)->text;
    char *to = splitter->pieces->text;
    for (size_t i = 0; i < count; i++) {
        uint32_t start = starts[i], size = ends[i] - start;
        /* A fixed size compiles to one move; the padding absorbs the excess. */
        if (LIKELY(size <= SHORT_PIECE_BYTES))
            memcpy(to + end, from + start, SHORT_PIECE_BYTES);
        else
            memcpy(to + end, from + start, size);
        offsets[i + 1] = end += size;
    }
    splitter->count += count;
}

static size_t other_fields_bytes(const struct splitter *splitter, uint32_t row)
{
    size_t bytes = 0;
    for (uint32_t i = 0; i < splitter->input->width; i++) {
        const spate_column *column = splitter->input->columns[i];
        if (i != splitter->field)
            bytes += sizeof(int64_t) +
                     (spate_type_has_text(column->type) ? spate_column_string(column, row).size : 0);
    }
    return bytes;
}

static int add_piece_of_row(struct splitter *splitter, uint32_t row, uint32_t start, uint32_t end)
{
    splitter->sources[splitter->count] = (uint16_t)row;
    splitter->repeated_bytes += other_fields_bytes(splitter, row);
    append_pieces(splitter, &start, &end, 1);
    return emit_if_full(splitter);
}

/* ---- Splitting ---- */

/* For when it does not matter which row a word came from. */
static int add_words_alone(struct splitter *splitter)
{
    const struct word_scanner *words = &splitter->words;
    for (uint32_t first = 0, count; first < words->count; first += count) {
        count = MIN_OF(words->count - first, SPATE_BATCH_ROWS - splitter->count);
        append_pieces(splitter, words->starts + first, words->ends + first, count);
        if (emit_if_full(splitter) != SPATE_OK)
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static int add_words_of_rows(struct splitter *splitter, uint32_t *row)
{
    const struct word_scanner *words = &splitter->words;
    const spate_column *column = source_column(splitter);
    for (uint32_t i = 0; i < words->count; i++) {
        while (words->starts[i] >= column->offsets[*row + 1])
            ++*row;
        if (!spate_column_is_null(column, *row) &&
            add_piece_of_row(splitter, *row, words->starts[i], words->ends[i]) != SPATE_OK)
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static int split_at_white_space(struct splitter *splitter)
{
    const spate_batch *input = splitter->input;
    bool needs_rows = input->width > 1 || input->times || source_column(splitter)->validity;
    uint32_t row = 0;
    word_scanner_init(&splitter->words, source_column(splitter), input->rows);
    while (word_scanner_step(&splitter->words))
        if ((needs_rows ? add_words_of_rows(splitter, &row) : add_words_alone(splitter)) != SPATE_OK)
            return SPATE_FAILED;
    return SPATE_OK;
}

static int split_at_separator(struct splitter *splitter, const char *separator)
{
    const spate_column *column = source_column(splitter);
    size_t separator_size = strlen(separator);
    for (uint32_t row = 0; row < splitter->input->rows; row++) {
        if (spate_column_is_null(column, row))
            continue;
        size_t row_end = column->offsets[row + 1];
        for (size_t start = column->offsets[row], end; start <= row_end; start = end + separator_size) {
            const char *found = memmem(column->text + start, row_end - start, separator, separator_size);
            end = found ? (size_t)(found - column->text) : row_end;
            if (add_piece_of_row(splitter, row, (uint32_t)start, (uint32_t)end) != SPATE_OK)
                return SPATE_FAILED;
        }
    }
    return SPATE_OK;
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    const struct split_options *options = spate_options(task);
    struct splitter *splitter = spate_context(task);
    splitter->task = task;
    splitter->field = options->field;
    splitter->input = batch;
    /* Only emitting can fail, and that leaves no pieces behind. */
    int status = options->separator ? split_at_separator(splitter, options->separator)
                                    : split_at_white_space(splitter);
    return splitter->count > 0 ? emit_pieces(splitter) : status;
}

static const spate_option options[] = {
    {.name = "field",
     .type = SPATE_OPTION_STRING,
     .offset = offsetof(struct split_options, field_name),
     .flags = SPATE_OPTION_REQUIRED,
     .help = "The string or bytes field to split; a null gives no rows."},
    {.name = "as",
     .type = SPATE_OPTION_STRING,
     .offset = offsetof(struct split_options, as),
     .help = "The name of the pieces, if not that of the field."},
    {.name = "separator",
     .type = SPATE_OPTION_STRING,
     .offset = offsetof(struct split_options, separator),
     .help =
         "The exact text between pieces, which may then be empty; without it, runs of ASCII white space."},
    {0},
};

SPATE_BOLT(split, .summary = "Splits a field into a row per piece",
           .emits = "the other fields, then the piece", .options = options,
           .options_size = sizeof(struct split_options), .context_size = sizeof(struct splitter),
           .plan = plan, .execute_batch = execute_batch);
