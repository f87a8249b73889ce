/* SQLite statements with bound values, each prepared once. */
#ifndef COORDINATOR_STORE_DATABASE_H
#define COORDINATOR_STORE_DATABASE_H

#include <sqlite3.h>

#include "engine/base/error.h"

struct database {
    sqlite3 *handle;
    char *path;
    struct prepared *statements;
    size_t statement_count;
};

struct sql_value {
    int type; /* SQLITE_INTEGER and so on; 0 ends a list */
    int64_t integer;
    const void *bytes;
    size_t size;
};

#define SQL_INTEGER(value) ((struct sql_value){.type = SQLITE_INTEGER, .integer = (int64_t)(value)})
#define SQL_TEXT(value) ((struct sql_value){.type = SQLITE_TEXT, .bytes = (value)})
#define SQL_BLOB(value, count) ((struct sql_value){.type = SQLITE_BLOB, .bytes = (value), .size = (count)})
#define SQL_VALUES(...) ((const struct sql_value[]){__VA_ARGS__, {0}})

/* Returns whether it wants the next row. */
typedef bool sql_row_reader(void *context, sqlite3_stmt *row);

/* Makes a database or brings it up to `version`: `steps[i]` is the script that leads from version i to the
 * next. It refuses one of another program or a later version. A NULL path is in memory. */
int database_init(struct database *database, const char *path, const char *const *steps, int version,
                  struct error *error) MUST_CHECK;
void database_fini(struct database *database);

/* `sql` must be a literal, as its address finds the prepared statement. `values` may be NULL. */
int database_query(struct database *database, const char *sql, const struct sql_value *values,
                   sql_row_reader *read, void *context, struct error *error) MUST_CHECK;
int database_run(struct database *database, const char *sql, const struct sql_value *values,
                 struct error *error) MUST_CHECK;

/* The first column of the first row, or 0. */
int database_integer(struct database *database, const char *sql, const struct sql_value *values,
                     int64_t *result, struct error *error) MUST_CHECK;

/* Other commits survive a crash of the process, but a power cut may undo the latest. This one waits for the
 * disk. */
int database_run_durably(struct database *database, const char *sql, const struct sql_value *values,
                         struct error *error) MUST_CHECK;

/* Commits the transaction if `status` is 0, else rolls it back, and returns the outcome. */
int database_finish(struct database *database, int status, struct error *error) MUST_CHECK;

#endif
