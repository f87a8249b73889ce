/* Reading the fields of an input tuple. */
#include "engine/operator/instance.h"

static __attribute__((cold)) void blame_getter(const spate_tuple *tuple, uint32_t field, const char *getter)
{
    spate_task *task = tuple->task;
    if (tuple->row >= tuple->batch->rows) {
        spate_give_up(task, "%s was given row %u of a batch of %u", getter, tuple->row, tuple->batch->rows);
        return;
    }
    if (field >= tuple->batch->width) {
        spate_give_up(task, "%s asked for field %u, but the tuple has %u", getter, field,
                      tuple->batch->width);
        return;
    }
    spate_give_up(task, "%s was used on field %u, whose type is %s", getter, field,
                  spate_type_name(tuple->batch->columns[field]->type));
}

/* NULL if the value is null or the call is a misuse. SPATE_STRING stands for every type with text. */
static inline const spate_column *column_to_read(const spate_tuple *tuple, uint32_t field, spate_type type,
                                                 const char *getter)
{
    const spate_column *column = field < tuple->batch->width ? tuple->batch->columns[field] : NULL;
    if (UNLIKELY(!column || tuple->row >= tuple->batch->rows ||
                 (type == SPATE_STRING ? !spate_type_has_text(column->type) : column->type != type))) {
        blame_getter(tuple, field, getter);
        return NULL;
    }
    return spate_column_is_null(column, tuple->row) ? NULL : column;
}

bool spate_is_null(const spate_tuple *tuple, uint32_t field)
{
    if (field < tuple->batch->width && tuple->row < tuple->batch->rows)
        return spate_column_is_null(tuple->batch->columns[field], tuple->row);
    blame_getter(tuple, field, __func__);
    return true;
}

int64_t spate_get_int(const spate_tuple *tuple, uint32_t field)
{
    const spate_column *column = column_to_read(tuple, field, SPATE_INT, __func__);
    return column ? column->ints[tuple->row] : 0;
}

double spate_get_float(const spate_tuple *tuple, uint32_t field)
{
    const spate_column *column = column_to_read(tuple, field, SPATE_FLOAT, __func__);
    return column ? column->floats[tuple->row] : 0;
}

bool spate_get_bool(const spate_tuple *tuple, uint32_t field)
{
    const spate_column *column = column_to_read(tuple, field, SPATE_BOOL, __func__);
    return column && column->bools[tuple->row];
}

int64_t spate_get_time(const spate_tuple *tuple, uint32_t field)
{
    const spate_column *column = column_to_read(tuple, field, SPATE_TIME, __func__);
    return column ? column->ints[tuple->row] : 0;
}

spate_string spate_get_string(const spate_tuple *tuple, uint32_t field)
{
    const spate_column *column = column_to_read(tuple, field, SPATE_STRING, __func__);
    return column ? spate_column_string(column, tuple->row) : (spate_string){"", 0};
}

int64_t spate_event_time(const spate_tuple *tuple)
{
    return tuple->batch->times ? tuple->batch->times->ints[tuple->row] : spate_now(tuple->task);
}
