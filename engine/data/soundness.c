/* Checks on the columns that an operator from a library makes, which the rest of the engine trusts. */
#include <stdlib.h>

#include "engine/base/log.h"
#include "engine/data/batch.h"
#include "engine/data/convert.h"
#include "engine/data/json.h"

_Thread_local spate_task *batch_guarded_task;

void batch_blame(const char *function, const char *problem)
{
    if (!batch_guarded_task) {
        log_line("%s %s", function, problem);
        abort();
    }
    spate_give_up(batch_guarded_task, "%s %s", function, problem);
}

const char *column_offsets_problem(const spate_column *column, uint32_t row)
{
    if (column->offsets[row] > column->offsets[row + 1] || column->offsets[row + 1] > column->text_capacity)
        return "has offsets that fall or pass its text; set every row, in order";
    return NULL;
}

static bool is_utf8(spate_string text)
{
    return utf8_valid_prefix(text) == text.size;
}

static const char *text_problem(const spate_column *column, uint32_t rows)
{
    if (column->offsets[0] != 0)
        return "has offsets that do not start at 0";
    bool splits_characters = false;
    for (uint32_t row = 0; row < rows; row++) {
        const char *problem = column_offsets_problem(column, row);
        if (problem)
            return problem;
        spate_string text = spate_column_string(column, row);
        if (text.size > SPATE_MAX_VALUE_BYTES)
            return "has a value of more than 16 MiB";
        splits_characters |= text.size && (text.data[0] & 0xc0) == 0x80;
    }
    if (column->type == SPATE_BYTES)
        return NULL;
    bool all_is_utf8 = !splits_characters && is_utf8((spate_string){column->text, column->offsets[rows]});
    for (uint32_t row = 0; row < rows && (!all_is_utf8 || column->type == SPATE_JSON); row++) {
        spate_string text = spate_column_string(column, row);
        if (spate_column_is_null(column, row))
            continue;
        if (!all_is_utf8 && !is_utf8(text))
            return "is not valid UTF-8; other data needs the type bytes";
        if (column->type == SPATE_JSON && !json_is_valid(text))
            return "is not valid JSON";
    }
    return NULL;
}

const char *column_problem(const spate_column *column, uint32_t rows)
{
    if (spate_type_has_text(column->type))
        return text_problem(column, rows);
    for (uint32_t row = 0; column->type == SPATE_BOOL && row < rows; row++) {
        if (column->bools[row] > 1 && !spate_column_is_null(column, row))
            return "has a bool that is neither 0 nor 1";
    }
    return NULL;
}
