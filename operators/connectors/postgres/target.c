#include "operators/connectors/postgres/target.h"

#include "engine/base/memory.h"

enum {
    MAX_NAME_BYTES = 63
};

#define NO_UNIQUE_INDEX "42P10"

/* Tasks that start together would otherwise collide in the catalog. The number is "spate" in ASCII. */
#define CREATION_LOCK "SELECT pg_advisory_xact_lock(495740810341); "

#define LIST_COLUMNS                                                                                   \
    "SELECT attname, format_type(atttypid, -1), attnotnull AND NOT atthasdef AND attidentity = '' AND" \
    " typdefault IS NULL, CASE typbasetype WHEN 0 THEN atttypid ELSE typbasetype END, typcategory"     \
    " FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid"                                        \
    " WHERE attrelid = to_regclass($1::text) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"

enum listed {
    LISTED_NAME,
    LISTED_TYPE,
    LISTED_IS_REQUIRED,
    LISTED_BASE_TYPE,
    LISTED_CATEGORY,
};

enum category {
    CATEGORY_NUMBER = 'N',
    CATEGORY_STRING = 'S'
};

static const char *const type_names[] = {
    [SPATE_INT] = "bigint",   [SPATE_FLOAT] = "double precision",
    [SPATE_BOOL] = "boolean", [SPATE_STRING] = "text",
    [SPATE_BYTES] = "bytea",  [SPATE_TIME] = "timestamptz",
    [SPATE_JSON] = "jsonb",
};

/* How a field's values travel. */
struct carriage {
    enum type_oid element;
    const char *element_name;
    const char *cast; /* where the server has to parse text for the column; else NULL */
};

int target_plan(spate_plan *plan, const struct table_options *table)
{
    const char *dot = strchr(table->name, '.'), *last = dot ? dot + 1 : table->name;
    if (dot == table->name || !*last || last - table->name > MAX_NAME_BYTES + 1 ||
        strlen(last) > MAX_NAME_BYTES)
        return spate_plan_error(plan, spate_plan_option(plan, "table"),
                                "'table' must be NAME or SCHEMA.NAME, each of 1 to %d bytes", MAX_NAME_BYTES);
    for (uint32_t field = 0; field < table->fields.count; field++) {
        if (strlen(table->fields.fields[field].name) > MAX_NAME_BYTES)
            return spate_plan_error(plan, NULL,
                                    "the field '%s' has a longer name than a column can, %d bytes",
                                    table->fields.fields[field].name, MAX_NAME_BYTES);
    }
    return SPATE_OK;
}

static void set_names(struct target *target, const char *name)
{
    const char *dot = strchr(name, '.');
    if (dot) {
        sql_append_name(&target->name, spate_bytes(name, (size_t)(dot - name)));
        buffer_append_byte(&target->name, '.');
        buffer_append(&target->markers, target->name.data, target->name.size);
    }
    sql_append_name(&target->name, spate_text(dot ? dot + 1 : name));
    buffer_append_text(&target->markers, MARKER_TABLE);
}

static enum database_result list_columns(struct session *session, struct buffer *name)
{
    return pq_session_run(
        session, (struct statement){LIST_COLUMNS, 1, (const char *[]){name->data}, (int[]){(int)name->size}});
}

/* It looks first, so that a table that exists needs no right to create one. Leaves its columns in the result.
 */
static enum database_result ensure_table(struct session *session, struct buffer *name, const char *definition)
{
    enum database_result result = list_columns(session, name);
    if (result || pq.PQntuples(session->result) > 0)
        return result;
    char *sql = string_format(CREATION_LOCK "CREATE TABLE IF NOT EXISTS %s%s", buffer_text(name), definition);
    result = pq_session_run(session, (struct statement){.sql = sql});
    free(sql);
    if (result)
        error_prefix(&session->sink->error, "cannot create the table %s", buffer_text(name));
    return result ? result : list_columns(session, name);
}

/* Whether the column takes the values as they are, or refuses them one by one. */
static bool choose_carriage(spate_type type, const PGresult *columns, int column, struct carriage *carriage)
{
    unsigned long base = strtoul(pq.PQgetvalue(columns, column, LISTED_BASE_TYPE), NULL, 10);
    char category = *pq.PQgetvalue(columns, column, LISTED_CATEGORY);
    *carriage = (struct carriage){OID_INT8, "int8", NULL};
    switch (type) {
    case SPATE_INT:
        return category == CATEGORY_NUMBER;
    case SPATE_FLOAT:
        *carriage = (struct carriage){OID_FLOAT8, "float8", NULL};
        return base == OID_FLOAT8 || base == OID_FLOAT4 || base == OID_NUMERIC;
    case SPATE_BOOL:
        *carriage = (struct carriage){OID_BOOL, "bool", NULL};
        return base == OID_BOOL;
    case SPATE_BYTES:
        *carriage = (struct carriage){OID_BYTEA, "bytea", NULL};
        return base == OID_BYTEA;
    case SPATE_TIME:
        if (base != OID_INT8)
            *carriage = (struct carriage){OID_TIMESTAMPTZ, "timestamptz", NULL};
        return base == OID_INT8 || base == OID_TIMESTAMPTZ || base == OID_TIMESTAMP;
    default:
        *carriage = (struct carriage){
            OID_TEXT, "text",
            category == CATEGORY_STRING ? NULL : pq.PQgetvalue(columns, column, LISTED_TYPE)};
        return type == SPATE_STRING ? base != OID_BYTEA
                                    : category == CATEGORY_STRING || base == OID_JSON || base == OID_JSONB;
    }
}

static int match_columns(struct session *session, struct carriage *carriages)
{
    struct database_sink *sink = session->sink;
    const PGresult *listed = session->result;
    int count = pq.PQntuples(listed);
    struct table_column *columns = memory_new((size_t)count, sizeof *columns);
    for (int i = 0; i < count; i++)
        columns[i] = (struct table_column){pq.PQgetvalue(listed, i, LISTED_NAME),
                                           pq.PQgetvalue(listed, i, LISTED_TYPE),
                                           *pq.PQgetvalue(listed, i, LISTED_IS_REQUIRED) == 't'};
    uint32_t column_of_field[SPATE_MAX_FIELDS];
    int status = table_match(sink->table, columns, (uint32_t)count, strcmp, column_of_field, &sink->error);
    for (uint32_t field = 0; status == 0 && field < sink->table->fields.count; field++) {
        uint32_t column = column_of_field[field];
        if (!choose_carriage(sink->table->fields.fields[field].type, listed, (int)column, &carriages[field]))
            status = table_refuse_type(sink->table, field, &columns[column], &sink->error);
    }
    free(columns);
    return status;
}

static void append_key_values(struct buffer *sql, const struct table_options *table)
{
    for (uint32_t i = 0; i < table->key_count; i++)
        buffer_printf(sql, "%sv%u", i ? ", " : "", table->key[i]);
}

/* One statement may not change a row twice, so an upsert picks the last row of each key. */
static void write_insert(struct target *target, const struct table_options *table,
                         const struct carriage *carriages)
{
    struct buffer *sql = &target->insert;
    buffer_printf(sql, "INSERT INTO %s AS target", buffer_text(&target->name));
    sql_append_columns(sql, table);
    buffer_append_text(sql, table->key_count ? " SELECT DISTINCT ON (" : " SELECT");
    append_key_values(sql, table);
    buffer_append_text(sql, table->key_count ? ")" : "");
    for (uint32_t field = 0; field < table->fields.count; field++) {
        const char *cast = carriages[field].cast;
        buffer_printf(sql, "%s v%u%s%s AS c%u", field ? "," : "", field, cast ? "::" : "", cast ? cast : "",
                      field);
    }
    for (uint32_t field = 0; field < table->fields.count; field++) {
        buffer_printf(sql, "%s unnest($%u::%s[]) AS v%u", field ? "," : " FROM (SELECT", field + 1,
                      carriages[field].element_name, field);
        target->elements[field] = carriages[field].element;
    }
    buffer_append_text(sql, table->key_count ? ", generate_subscripts($1, 1) AS n) AS batch ORDER BY "
                                             : ") AS batch");
    append_key_values(sql, table);
    buffer_append_text(sql, table->key_count ? ", n DESC" : "");
    sql_append_conflict(sql, table);
}

/* Planning it shows a missing right or index, and fires no trigger. */
static enum database_result try_insert(struct target *target, struct session *session)
{
    struct database_sink *sink = session->sink;
    char *sql = string_format("EXPLAIN %s", buffer_text(&target->insert));
    const char **nulls = memory_new(sink->table->fields.count, sizeof *nulls);
    enum database_result result =
        pq_session_run(session, (struct statement){sql, (int)sink->table->fields.count, nulls, NULL});
    if (strcmp(pq_session_code(session), NO_UNIQUE_INDEX) == 0)
        table_refuse_key(sink->table, &sink->error);
    free(nulls);
    free(sql);
    return result;
}

enum database_result target_init(struct target *target, struct session *session)
{
    const struct table_options *table = session->sink->table;
    set_names(target, table->name);
    struct buffer definition = {0};
    sql_append_definition(&definition, table, type_names);
    struct carriage *carriages = memory_new(table->fields.count, sizeof *carriages);
    enum database_result result = ensure_table(session, &target->name, buffer_text(&definition));
    if (!result && match_columns(session, carriages))
        result = DATABASE_BROKEN;
    if (!result) {
        write_insert(target, table, carriages);
        result = try_insert(target, session);
    }
    free(carriages);
    buffer_fini(&definition);
    return result ? result : ensure_table(session, &target->markers, MARKER_DEFINITION);
}

void target_fini(struct target *target)
{
    buffer_fini(&target->name);
    buffer_fini(&target->markers);
    buffer_fini(&target->insert);
}
