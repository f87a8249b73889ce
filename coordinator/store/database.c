#include "coordinator/store/database.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/memory.h"

enum {
    APPLICATION_ID = 0x53706174, /* "Spat" */
    BUSY_TIMEOUT_MS = 1000       /* someone may be making a backup */
};

struct prepared {
    const char *sql;
    sqlite3_stmt *statement;
};

static int failure(struct database *database, struct error *error)
{
    return error_set(error, ERROR_FAILED, "%s: %s", database->path, sqlite3_errmsg(database->handle));
}

static int execute(struct database *database, const char *script, struct error *error)
{
    return sqlite3_exec(database->handle, script, NULL, NULL, NULL) == SQLITE_OK ? 0
                                                                                 : failure(database, error);
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
    for (size_t i = 0; i < database->statement_count; i++)
        if (database->statements[i].sql == sql)
            return database->statements[i].statement;
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL) !=
        SQLITE_OK)
        return NULL;
    *ARRAY_PUSH(database->statements, database->statement_count) = (struct prepared){sql, statement};
    return statement;
}

static int bind_value(sqlite3_stmt *statement, int index, const struct sql_value *value)
{
    if (value->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(statement, index, value->integer);
    if (value->type == SQLITE_TEXT)
        return sqlite3_bind_text(statement, index, value->bytes, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, index, value->size ? value->bytes : "", value->size, SQLITE_STATIC);
}

int database_query(struct database *database, const char *sql, const struct sql_value *values,
                   sql_row_reader *read, void *context, struct error *error)
{
    sqlite3_stmt *statement = prepare(database, sql);
    if (!statement)
        return failure(database, error);
    int result = SQLITE_OK;
    for (int i = 0; values && values[i].type && result == SQLITE_OK; i++)
        result = bind_value(statement, i + 1, &values[i]);
    if (result == SQLITE_OK)
        while ((result = sqlite3_step(statement)) == SQLITE_ROW && (!read || read(context, statement)))
            continue;
    int status = result == SQLITE_DONE || result == SQLITE_ROW ? 0 : failure(database, error);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return status;
}

int database_run(struct database *database, const char *sql, const struct sql_value *values,
                 struct error *error)
{
    return database_query(database, sql, values, NULL, NULL, error);
}

static bool read_integer(void *context, sqlite3_stmt *row)
{
    *(int64_t *)context = sqlite3_column_int64(row, 0);
    return false;
}

int database_integer(struct database *database, const char *sql, const struct sql_value *values,
                     int64_t *result, struct error *error)
{
    *result = 0;
    return database_query(database, sql, values, read_integer, result, error);
}

int database_run_durably(struct database *database, const char *sql, const struct sql_value *values,
                         struct error *error)
{
    int status = execute(database, "PRAGMA synchronous = FULL", error);
    if (status == 0)
        status = database_run(database, sql, values, error);
    execute(database, "PRAGMA synchronous = NORMAL", NULL); /* staying at FULL would only be slower */
    return status;
}

int database_finish(struct database *database, int status, struct error *error)
{
    if (status == 0)
        status = database_run(database, "COMMIT", NULL, error);
    if (status != 0)
        execute(database, "ROLLBACK", NULL); /* SQLite may have done so already */
    return status;
}

static int take_step(struct database *database, const char *step, int version, struct error *error)
{
    char *script = string_format("BEGIN; %s; PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                                 step, APPLICATION_ID, version);
    int status = execute(database, script, error);
    free(script);
    return status;
}

static int check_and_upgrade(struct database *database, const char *const *steps, int version,
                             struct error *error)
{
    int64_t application, found, tables;
    if (database_integer(database, "PRAGMA application_id", NULL, &application, error) ||
        database_integer(database, "PRAGMA user_version", NULL, &found, error) ||
        database_integer(database, "SELECT count(*) FROM sqlite_schema", NULL, &tables, error))
        return ERROR_FAILED;
    if (tables > 0 && application != APPLICATION_ID)
        return error_set(error, ERROR_INVALID, "%s is not a Spate database", database->path);
    if (found > version)
        return error_set(error, ERROR_INVALID, "%s has version %lld, and this Spate reads up to version %d",
                         database->path, (long long)found, version);

    int status = execute(database,
                         "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
                         "PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 16777216",
                         error);
    for (int reached = tables > 0 ? (int)MAX_OF(found, 1) : 0; status == 0 && reached < version; reached++)
        status = take_step(database, steps[reached], reached + 1, error);
    return status;
}

/* SQLite would let everyone read a new file. Its side files take the mode of this one. */
static void create_private(const char *path)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor >= 0)
        close(descriptor);
}

int database_init(struct database *database, const char *path, const char *const *steps, int version,
                  struct error *error)
{
    *database = (struct database){.path = string_copy(path ? path : ":memory:")};
    if (path)
        create_private(path);
    int status;
    if (sqlite3_open_v2(database->path, &database->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK) {
        status = failure(database, error);
    } else {
        sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MS);
        status = check_and_upgrade(database, steps, version, error);
    }
    if (status != 0)
        database_fini(database);
    return status;
}

void database_fini(struct database *database)
{
    for (size_t i = 0; i < database->statement_count; i++)
        sqlite3_finalize(database->statements[i].statement);
    sqlite3_close(database->handle);
    free(database->statements);
    free(database->path);
    *database = (struct database){0};
}
