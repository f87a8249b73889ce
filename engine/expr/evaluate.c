#include "engine/expr/evaluate.h"

#include <stdio.h>

#include "engine/base/pool.h"
#include "engine/data/batch.h"
#include "engine/data/convert.h"

enum {
    EXCERPT_BYTES = 80,
    USUAL_ARGUMENTS = 8,
};

int excerpt_size(spate_string text)
{
    return (int)utf8_valid_prefix((spate_string){text.data, MIN_OF(text.size, EXCERPT_BYTES)});
}

void fail_row(struct call *call, const char *format, ...)
{
    struct expr_run *run = call->frame->run;
    if (!row_set_has(&call->live, call->row))
        return;
    give_null(call);
    if (call->term->method.lenient || expr_row_failed(run, call->row))
        return;
    run->failed[call->row / 64] |= UINT64_C(1) << (call->row % 64);
    run->failed_count++;
    if (!run->reasons)
        run->reasons = pool_take(call->frame->rows * sizeof *run->reasons);

    char *reason = run->reasons[call->row];
    spate_string source = call->term->source;
    int used = snprintf(reason, EXPR_REASON_BYTES, "%.*s%s: ", EXCERPT(source),
                        source.size > EXCERPT_BYTES ? "..." : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason + used, EXPR_REASON_BYTES - (size_t)used, format, arguments);
    va_end(arguments);
    reason[utf8_valid_prefix((spate_string){reason, strlen(reason)})] = '\0';
}

bool give_text(struct call *call, spate_string text)
{
    spate_column *result = call->result;
    size_t used = result->offsets[call->row + 1], end = used + text.size;
    if (UNLIKELY(end - result->offsets[call->row] > SPATE_MAX_VALUE_BYTES)) {
        fail_row(call, "the result is longer than %d MiB", SPATE_MAX_VALUE_BYTES >> 20);
        return false;
    }
    if (UNLIKELY(end > EXPR_MAX_COLUMN_BYTES)) {
        call->frame->run->too_large = true;
        fail_row(call, "the results for one batch pass %d MiB", EXPR_MAX_COLUMN_BYTES >> 20);
        return false;
    }
    if (UNLIKELY(end > result->text_capacity))
        spate_column_reserve_text(result, end);
    if (text.size)
        memcpy(result->text + used, text.data, text.size);
    result->offsets[call->row + 1] = (uint32_t)end;
    return true;
}

void give_argument(struct call *call, uint32_t index)
{
    if (null_argument(call, index))
        give_null(call);
    else if (spate_type_has_text(call->term->type))
        give_text(call, text_argument(call, index));
    else if (call->term->type == SPATE_BOOL)
        give_bool(call, bool_argument(call, index));
    else if (call->term->type == SPATE_FLOAT)
        give_float(call, float_argument(call, index));
    else
        give_int(call, int_argument(call, index));
}

/* Readies the row for a kernel, or makes it null and returns false. */
static inline bool begin_row(struct call *call)
{
    if (!row_set_has(&call->live, call->row)) {
        give_null(call);
        return false;
    }
    if (spate_type_has_text(call->result->type))
        call->result->offsets[call->row + 1] = call->result->offsets[call->row];
    return true;
}

void value_release(struct value value)
{
    if (value.owned)
        spate_column_unref((spate_column *)value.column);
}

spate_column *values_gather(const struct term *term, const struct frame *frame, const struct value *values,
                            const uint16_t *picks, const struct row_set *picked)
{
    struct call call = {.term = term, .frame = frame, .arguments = values, .live = *picked};
    call.result = spate_column_new(term->type, frame->rows);
    for (; call.row < frame->rows; call.row++) {
        if (begin_row(&call))
            give_argument(&call, picks[call.row]);
    }
    return call.result;
}

static spate_column *repeat_fixed(const spate_column *scalar, uint32_t rows)
{
    spate_column *column = spate_column_new(scalar->type, rows);
    if (scalar->type == SPATE_BOOL) {
        memset(column->bools, scalar->bools[0], rows);
        return column;
    }
    int64_t bits, *values = column->ints;
    memcpy(&bits, scalar->values, sizeof bits);
    for (size_t row = 0; row < rows; row++)
        memcpy(&values[row], &bits, sizeof bits);
    return column;
}

spate_column *value_to_column(struct value value, const struct term *term, const struct frame *frame,
                              const struct row_set *needed)
{
    static const uint16_t always_first[SPATE_BATCH_ROWS];
    if (value.index_mask)
        return value.owned ? (spate_column *)value.column : spate_column_ref(value.column);
    spate_column *column = spate_type_has_text(term->type) || spate_column_is_null(value.column, 0)
                               ? values_gather(term, frame, &value, always_first, needed)
                               : repeat_fixed(value.column, frame->rows);
    value_release(value);
    return column;
}

void value_keep_valid(struct value value, uint32_t rows, struct row_set *set)
{
    if (!value.column->validity)
        return;
    struct row_set valid = {0};
    if (value.index_mask)
        memcpy(valid.words, value.column->validity, (rows + 7) / 8);
    else if (!spate_column_is_null(value.column, 0))
        return;
    row_set_keep(set, &valid);
}

void value_keep_equal(struct value value, uint32_t rows, bool wanted, struct row_set *set)
{
    value_keep_valid(value, rows, set);
    if (value.index_mask)
        row_set_keep_bools(set, value.column->bools, rows, wanted);
    else if (value.column->bools[0] != wanted)
        *set = (struct row_set){0};
}

void column_set_validity(spate_column *column, uint32_t rows, const struct row_set *valid)
{
    struct row_set nulls;
    row_set_fill(&nulls, rows);
    row_set_drop(&nulls, valid);
    if (!row_set_is_empty(&nulls))
        memcpy(column_make_validity(column), valid->words, (rows + 7) / 8);
}

static void run_on_each_row(struct call *call)
{
    kernel *each_row = call->term->method.each_row;
    for (uint32_t row = 0, rows = call->frame->rows; row < rows; row++) {
        call->row = row;
        if (begin_row(call))
            each_row(call);
    }
}

static struct value evaluate_kernel(const struct term *term, const struct frame *frame,
                                    const struct row_set *needed)
{
    uint32_t count = term->argument_count;
    struct value usual[USUAL_ARGUMENTS];
    struct value *arguments = count <= USUAL_ARGUMENTS ? usual : pool_take(count * sizeof *arguments);
    struct call call = {.term = term, .frame = frame, .arguments = arguments, .live = *needed};
    bool any_column = false, any_null = false;
    for (uint32_t i = 0; i < count; i++) {
        arguments[i] = term_evaluate(term->arguments[i], frame, needed);
        any_column |= arguments[i].index_mask != 0;
        if (arguments[i].column->validity && !term->method.takes_nulls) {
            any_null = true;
            value_keep_valid(arguments[i], frame->rows, &call.live);
        }
    }

    call.result = spate_column_new(term->type, frame->rows);
    if (term->method.each_row) {
        run_on_each_row(&call);
    } else {
        if (count && !any_column)
            arguments[0] = value_of_column(value_to_column(arguments[0], term->arguments[0], frame, needed));
        if (any_null)
            column_set_validity(call.result, frame->rows, &call.live);
        term->method.all_rows(&call);
    }

    for (uint32_t i = 0; i < count; i++)
        value_release(arguments[i]);
    if (arguments != usual)
        pool_return(arguments);
    return value_of_column(call.result);
}

struct value term_evaluate(const struct term *term, const struct frame *frame, const struct row_set *needed)
{
    if (term->constant)
        return (struct value){.column = term->constant};
    if (term->method.evaluate)
        return term->method.evaluate(term, frame, needed);
    return evaluate_kernel(term, frame, needed);
}
