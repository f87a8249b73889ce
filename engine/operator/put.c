/* Ways of filling a row that save an operator a few lines. */
#include <stdio.h>

#include "engine/operator/instance.h"

void spate_put_format(spate_row *row, uint32_t field, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int size = format ? vasprintf(&text, format, arguments) : -1;
    va_end(arguments);
    if (size < 0) {
        spate_give_up(row->task, "spate_put_format could not format its arguments");
        return;
    }
    spate_put_string(row, field, (spate_string){text, (size_t)size});
    free(text);
}

void spate_put_copy(spate_row *row, uint32_t field, const spate_tuple *tuple, uint32_t from)
{
    if (spate_is_null(tuple, from)) {
        spate_put_null(row, field);
        return;
    }
    spate_type type = tuple->batch->columns[from]->type;
    if (field < row->open_width && row->stream->schema.fields[field].type != type &&
        !(spate_type_has_text(type) && spate_type_has_text(row->stream->schema.fields[field].type)))
        spate_give_up(row->task, "it copied a value of type %s to the field '%s', whose type is %s",
                      spate_type_name(type), row->stream->schema.fields[field].name,
                      spate_type_name(row->stream->schema.fields[field].type));
    else if (spate_type_has_text(type))
        spate_put_string(row, field, spate_get_string(tuple, from));
    else if (type == SPATE_FLOAT)
        spate_put_float(row, field, spate_get_float(tuple, from));
    else if (type == SPATE_BOOL)
        spate_put_bool(row, field, spate_get_bool(tuple, from));
    else if (type == SPATE_TIME)
        spate_put_time(row, field, spate_get_time(tuple, from));
    else
        spate_put_int(row, field, spate_get_int(tuple, from));
}

uint32_t spate_put_tuple(spate_row *row, uint32_t first_field, const spate_tuple *tuple)
{
    for (uint32_t i = 0; i < tuple->batch->width; i++)
        spate_put_copy(row, first_field + i, tuple, i);
    return first_field + tuple->batch->width;
}
