#include "operators/confidential/folding.h"

#include <math.h>

#include "operators/confidential/totals.h"

/* One field of a group. As in `aggregate`, nulls are passed over. */
struct fold {
    spate_task *task;
    const spate_batch *parts;
    uint32_t field;
    const spate_column *values;
    const spate_field *sealed;
    spate_row *out;
    uint32_t out_field;
};

static int put_total(const struct fold *fold, const struct total *total)
{
    const struct spate_seal *seal = fold->sealed->seal;
    if (total->count == 0)
        spate_put_null(fold->out, fold->out_field);
    else if (seal && (seal->form == SEAL_AVERAGE || seal->type == SPATE_FLOAT))
        spate_put_float(fold->out, fold->out_field, total_as_float(total, seal));
    else if (total_fits_int(total))
        spate_put_int(fold->out, fold->out_field, (int64_t)total->sum);
    else
        return total_overflow(fold->task, fold->sealed->name);
    return SPATE_OK;
}

/* Encrypted sums and averages, and ints in the clear. */
static int add_exactly(const struct fold *fold)
{
    struct total total = {0};
    for (uint32_t row = 0; row < fold->parts->rows; row++) {
        if (spate_column_is_null(fold->values, row))
            continue;
        struct total part = {.count = 1};
        if (fold->sealed->seal) {
            spate_string stored = spate_column_string(fold->values, row);
            memcpy(&part, stored.data, MIN_OF(stored.size, sizeof part));
        } else {
            part.sum = fold->values->ints[row];
        }
        if (!total_add(&total, part))
            return total_overflow(fold->task, fold->sealed->name);
    }
    return put_total(fold, &total);
}

/* A sum of ints is whole, so rounding brings it back from its average exactly, up to 2^51. */
static void add_floats(const struct fold *fold, const struct part_field *part)
{
    const spate_column *weights = part->role == PART_AVERAGE ? fold->parts->columns[part->weight] : NULL;
    long double sum = 0, count = 0;
    for (uint32_t row = 0; row < fold->parts->rows; row++) {
        if (spate_column_is_null(fold->values, row))
            continue;
        long double weight = weights ? (long double)weights->ints[row] : 1;
        long double share = weight * fold->values->floats[row];
        sum += part->is_of_ints ? rintl(share) : share;
        count += weight;
    }
    if (count > 0)
        spate_put_float(fold->out, fold->out_field, (double)sum / (weights ? (double)count : 1));
    else
        spate_put_null(fold->out, fold->out_field);
}

/* The order of `min` and `max`: NaN is the greatest, and -0 is below 0. */
static int compare_values(const spate_column *values, uint32_t one, uint32_t other)
{
    if (spate_type_has_text(values->type)) {
        spate_string a = spate_column_string(values, one), b = spate_column_string(values, other);
        int order = a.size && b.size ? memcmp(a.data, b.data, MIN_OF(a.size, b.size)) : 0;
        return order ? order : (a.size > b.size) - (a.size < b.size);
    }
    if (values->type == SPATE_BOOL)
        return values->bools[one] - values->bools[other];
    if (values->type != SPATE_FLOAT)
        return (values->ints[one] > values->ints[other]) - (values->ints[one] < values->ints[other]);
    double a = values->floats[one], b = values->floats[other];
    if (isnan(a) || isnan(b))
        return !isnan(b) - !isnan(a);
    return a == b ? !signbit(a) - !signbit(b) : (a > b) - (a < b);
}

/* Of distinct counts the greatest is the least wrong, and of what has no order the newest is taken. */
static void pick_value(const struct fold *fold, enum part_role role)
{
    uint32_t best = 0;
    for (uint32_t row = 1; row < fold->parts->rows; row++) {
        if (spate_column_is_null(fold->values, row))
            continue;
        if (spate_column_is_null(fold->values, best) || role == PART_UNMERGEABLE || role == PART_GROUP ||
            (role == PART_MINIMUM ? compare_values(fold->values, row, best) < 0
                                  : compare_values(fold->values, row, best) > 0))
            best = row;
    }
    spate_put_copy(fold->out, fold->out_field, &(spate_tuple){fold->parts, best, fold->task}, fold->field);
}

static int fold_field(const struct fold *fold, const struct part_field *part)
{
    bool adds = part->role == PART_SUM || part->role == PART_AVERAGE;
    if (fold->parts->rows == 0 && part->is_count)
        spate_put_int(fold->out, fold->out_field, 0);
    else if (fold->parts->rows == 0)
        spate_put_null(fold->out, fold->out_field);
    else if (adds && fold->values->type != SPATE_FLOAT)
        return add_exactly(fold);
    else if (adds && fold->parts->rows > 1)
        add_floats(fold, part);
    else
        pick_value(fold, part->role);
    return SPATE_OK;
}

int fold_parts(spate_task *task, const spate_batch *parts, spate_row *out)
{
    const struct decrypt_options *options = spate_options(task);
    for (uint32_t i = 0; i < options->outputs.count; i++) {
        uint32_t field = options->outputs.fields[i];
        struct fold fold = {task, parts, field, parts->columns[field], &options->input->fields[field],
                            out,  i};
        if (fold_field(&fold, &options->lineage.parts->fields[field]))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}
