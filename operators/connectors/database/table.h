/* The table that a database sink writes: its options, the SQL that all dialects share, and rows as records.
 */
#ifndef OPERATORS_CONNECTORS_DATABASE_TABLE_H
#define OPERATORS_CONNECTORS_DATABASE_TABLE_H

#include <spate.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"

enum table_mode {
    TABLE_INSERT,
    TABLE_UPSERT
};

enum refusal_policy {
    REFUSAL_FAILS,
    REFUSAL_SKIPS
};

/* The first member of a database sink's options. */
struct table_options {
    const char *name;
    int mode, on_refusal;

    /* From table_plan. Only an upsert has a key. */
    spate_schema fields;
    const uint32_t *key;
    uint32_t key_count;
};

// clang-format off
#define TABLE_OPTIONS(table_help)                                                                              \
    {"table", SPATE_OPTION_STRING, offsetof(struct table_options, name), .flags = SPATE_OPTION_REQUIRED,       \
     .help = (table_help)},                                                                                    \
    {"mode", SPATE_OPTION_CHOICE, offsetof(struct table_options, mode), .fallback = "insert",                  \
     .choices = "insert|upsert", .help = "An upsert keeps the latest row for each value of the operator's `key`."}, \
    {"on_refusal", SPATE_OPTION_CHOICE, offsetof(struct table_options, on_refusal), .fallback = "fail",        \
     .choices = "fail|skip", .help = "What a row does that the database refuses, as for a constraint."}
// clang-format on

int table_plan(spate_plan *plan, struct table_options *table) MUST_CHECK;
bool table_is_key(const struct table_options *table, uint32_t field);

/* Changes with the names and types of the fields. */
uint32_t table_layout(const struct table_options *table);

/* ---- SQL ---- */

void sql_append_name(struct buffer *sql, spate_string name);

/* ("a", "b") */
void sql_append_columns(struct buffer *sql, const struct table_options *table);

/* ("a" TYPE, "b" TYPE, PRIMARY KEY ("a")), with a name for each spate_type. */
void sql_append_definition(struct buffer *sql, const struct table_options *table, const char *const *types);

/* The ON CONFLICT clause of an upsert, or nothing. */
void sql_append_conflict(struct buffer *sql, const struct table_options *table);

/* ---- Whether a table fits ---- */

struct table_column {
    const char *name, *type;
    bool is_required; /* it can be neither null nor left out */
};

/* Finds each field's column, or says what the table lacks or needs. */
int table_match(const struct table_options *table, const struct table_column *columns, uint32_t count,
                int (*compare_names)(const char *, const char *), uint32_t *column_of_field,
                struct error *error) MUST_CHECK;
int table_refuse_type(const struct table_options *table, uint32_t field, const struct table_column *column,
                      struct error *error);
void table_refuse_key(const struct table_options *table, struct error *error);

/* ---- Records ----
 * Each value is its size (4 bytes, all ones for a null) and its bytes as they are in a column. */

void table_record_append(struct buffer *record, const spate_batch *batch, uint32_t row);

/* Takes the first value off a record. A null has NULL data. */
static inline spate_string table_record_take(spate_string *record)
{
    uint32_t size;
    memcpy(&size, record->data, sizeof size);
    spate_string value =
        size == UINT32_MAX ? spate_bytes(NULL, 0) : spate_bytes(record->data + sizeof size, size);
    *record = spate_bytes(record->data + sizeof size + value.size, record->size - sizeof size - value.size);
    return value;
}

/* The bits of an int, a time or a float. */
static inline int64_t table_record_word(spate_string value)
{
    int64_t word;
    memcpy(&word, value.data, sizeof word);
    return word;
}

/* As JSON, for a message. */
void table_record_describe(struct buffer *text, const spate_schema *fields, spate_string record);

#endif
