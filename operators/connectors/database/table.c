#include "operators/connectors/database/table.h"

#include <xxhash.h>

#include "engine/data/convert.h"

static int plan_key(spate_plan *plan, struct table_options *table)
{
    const spate_node *mode = spate_plan_option(plan, "mode");
    table->key = spate_plan_key_fields(plan, 0);
    table->key_count = spate_plan_key(plan)->count;
    for (uint32_t input = 0; input < spate_plan_input_count(plan); input++) {
        if (strcmp(spate_plan_input_grouping(plan, input), "key") != 0)
            return spate_plan_error(
                plan, mode,
                "an upsert needs the columns that identify a row; add `key: [FIELD]` beside "
                "`use`, and no `grouping`");
        if (memcmp(spate_plan_key_fields(plan, input), table->key, table->key_count * sizeof *table->key) !=
            0)
            return spate_plan_error(plan, mode, "an upsert needs the same `key` for all its inputs");
    }
    return SPATE_OK;
}

int table_plan(spate_plan *plan, struct table_options *table)
{
    if (!*table->name)
        return spate_plan_error(plan, spate_plan_option(plan, "table"), "'table' is empty");
    table->fields = *spate_plan_input(plan, 0);
    if (spate_plan_has_checkpoints(plan))
        spate_plan_guarantee(plan, SPATE_EXACTLY_ONCE, "rows are committed once a checkpoint holds them");
    else
        spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE, "without checkpoints, rows are committed at once");
    return table->mode == TABLE_UPSERT ? plan_key(plan, table) : SPATE_OK;
}

bool table_is_key(const struct table_options *table, uint32_t field)
{
    for (uint32_t i = 0; i < table->key_count; i++) {
        if (table->key[i] == field)
            return true;
    }
    return false;
}

uint32_t table_layout(const struct table_options *table)
{
    uint32_t hash = 0;
    for (uint32_t i = 0; i < table->fields.count; i++) {
        const spate_field *field = &table->fields.fields[i];
        hash = XXH32(field->name, strlen(field->name), hash + field->type);
    }
    return hash;
}

/* ---- SQL ---- */

void sql_append_name(struct buffer *sql, spate_string name)
{
    buffer_append_byte(sql, '"');
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] == '"')
            buffer_append_byte(sql, '"');
        buffer_append_byte(sql, name.data[i]);
    }
    buffer_append_byte(sql, '"');
}

static void append_field(struct buffer *sql, const char *before, const struct table_options *table,
                         uint32_t field)
{
    buffer_append_text(sql, before);
    sql_append_name(sql, spate_text(table->fields.fields[field].name));
}

static void append_key(struct buffer *sql, const struct table_options *table)
{
    for (uint32_t i = 0; i < table->key_count; i++)
        append_field(sql, i ? ", " : " (", table, table->key[i]);
    buffer_append_byte(sql, ')');
}

void sql_append_columns(struct buffer *sql, const struct table_options *table)
{
    for (uint32_t field = 0; field < table->fields.count; field++)
        append_field(sql, field ? ", " : " (", table, field);
    buffer_append_byte(sql, ')');
}

void sql_append_definition(struct buffer *sql, const struct table_options *table, const char *const *types)
{
    for (uint32_t field = 0; field < table->fields.count; field++) {
        append_field(sql, field ? ", " : " (", table, field);
        buffer_printf(sql, " %s%s", types[table->fields.fields[field].type],
                      table_is_key(table, field) ? " NOT NULL" : "");
    }
    if (table->key_count > 0) {
        buffer_append_text(sql, ", PRIMARY KEY");
        append_key(sql, table);
    }
    buffer_append_byte(sql, ')');
}

void sql_append_conflict(struct buffer *sql, const struct table_options *table)
{
    if (table->key_count == 0)
        return;
    buffer_append_text(sql, " ON CONFLICT");
    append_key(sql, table);
    bool sets_any = false;
    for (uint32_t field = 0; field < table->fields.count; field++) {
        if (table_is_key(table, field))
            continue;
        append_field(sql, sets_any ? ", " : " DO UPDATE SET ", table, field);
        append_field(sql, " = excluded.", table, field);
        sets_any = true;
    }
    if (!sets_any)
        buffer_append_text(sql, " DO NOTHING");
}

/* ---- Whether a table fits ---- */

static int refuse_field(const struct table_options *table, const char *field,
                        const struct table_column *columns, uint32_t count, struct error *error)
{
    error_format(error, ERROR_FAILED, "table \"%s\" has no column for the field '%s'; it has", table->name,
                 field);
    for (uint32_t i = 0; i < count; i++)
        error_append(error, "%s \"%s\"", i ? "," : "", columns[i].name);
    return ERROR_FAILED;
}

static uint32_t count_fields_of(uint32_t column, const uint32_t *column_of_field, uint32_t field_count)
{
    uint32_t count = 0;
    for (uint32_t field = 0; field < field_count; field++)
        count += column_of_field[field] == column;
    return count;
}

int table_match(const struct table_options *table, const struct table_column *columns, uint32_t count,
                int (*compare_names)(const char *, const char *), uint32_t *column_of_field,
                struct error *error)
{
    for (uint32_t field = 0; field < table->fields.count; field++) {
        const char *name = table->fields.fields[field].name;
        uint32_t column = 0;
        while (column < count && compare_names(columns[column].name, name) != 0)
            column++;
        if (column == count)
            return refuse_field(table, name, columns, count, error);
        column_of_field[field] = column;
    }
    for (uint32_t column = 0; column < count; column++) {
        uint32_t fields = count_fields_of(column, column_of_field, table->fields.count);
        if (fields > 1)
            return error_set(error, ERROR_FAILED, "several fields match the column \"%s\" of table \"%s\"",
                             columns[column].name, table->name);
        if (fields == 0 && columns[column].is_required)
            return error_set(error, ERROR_FAILED,
                             "column \"%s\" of table \"%s\" needs a value, but no field has that name",
                             columns[column].name, table->name);
    }
    return 0;
}

int table_refuse_type(const struct table_options *table, uint32_t field, const struct table_column *column,
                      struct error *error)
{
    return error_set(
        error, ERROR_FAILED,
        "column \"%s\" of table \"%s\" is %s, which cannot hold a field of type %s; cast that in a "
        "`map`, or change the column",
        column->name, table->name, column->type, spate_type_name(table->fields.fields[field].type));
}

void table_refuse_key(const struct table_options *table, struct error *error)
{
    struct buffer key = {0};
    append_key(&key, table);
    error_format(error, ERROR_FAILED,
                 "for an upsert, table \"%s\" needs a primary key or a unique index on%s", table->name,
                 buffer_text(&key));
    buffer_fini(&key);
}

/* ---- Records ---- */

static spate_string value_of(const spate_column *column, uint32_t row)
{
    if (spate_type_has_text(column->type))
        return spate_column_string(column, row);
    return column->type == SPATE_BOOL ? spate_bytes(&column->bools[row], 1)
                                      : spate_bytes(&column->ints[row], sizeof *column->ints);
}

void table_record_append(struct buffer *record, const spate_batch *batch, uint32_t row)
{
    for (uint32_t field = 0; field < batch->width; field++) {
        const spate_column *column = batch->columns[field];
        bool is_null = spate_column_is_null(column, row);
        spate_string value = is_null ? spate_text("") : value_of(column, row);
        buffer_append(record, &(uint32_t){is_null ? UINT32_MAX : (uint32_t)value.size}, sizeof(uint32_t));
        buffer_append(record, value.data, value.size);
    }
}

void table_record_describe(struct buffer *text, const spate_schema *fields, spate_string record)
{
    spate_batch *batch = spate_batch_new_for(fields, 1);
    batch->rows = 1;
    for (uint32_t field = 0; field < fields->count; field++) {
        spate_column *column = batch->columns[field];
        spate_string value = table_record_take(&record);
        if (!value.data)
            spate_column_set_null(column, 0);
        else if (spate_type_has_text(column->type))
            spate_column_set_string(column, 0, value);
        else
            memcpy(column->values, value.data, value.size);
    }
    json_append_row(text, fields, batch, 0);
    spate_batch_unref(batch);
}
