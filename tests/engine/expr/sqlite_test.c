/* Random expressions over random rows, against SQLite, within the part of SQL on which the two agree. */
#include <sqlite3.h>

#include "engine/base/random.h"
#include "tests/support/evaluation.h"
#include "tests/support/suite.h"

enum {
    ROWS = 131,
    EXPRESSIONS = 3000,
    DEPTH = 4, /* too shallow for an int to overflow, which SQLite answers with a float */
};

static const spate_field fields[] = {
    {"i", SPATE_INT, NULL},    {"j", SPATE_INT, NULL},    {"x", SPATE_FLOAT, NULL}, {"y", SPATE_FLOAT, NULL},
    {"s", SPATE_STRING, NULL}, {"t", SPATE_STRING, NULL}, {"p", SPATE_BOOL, NULL},  {"q", SPATE_BOOL, NULL},
};
static const spate_schema schema = {COUNT_OF(fields), fields};

/* In a form, I, F, S and B stand for an expression of that type, and T for one of the form's own type. A
 * spelling for SQLite follows a #, where it needs its own. */
static const char *const int_leaves[] = {"i", "j", "i", "j", "0", "1", "2", "7", "-3", "cast(null as int)",
                                         NULL};
static const char *const float_leaves[] = {"x", "y", "x", "y", "0.0", "1.0", "-2.5", "cast(null as float)",
                                           NULL};
static const char *const string_leaves[] = {
    "s", "t", "s", "t", "''", "'a'", "'é'", "'a%'", "'%b'", "'%a%'", "'_%b_'", "cast(null as text)", NULL};
static const char *const bool_leaves[] = {"p", "q", "p", "q", "true", "false", "cast(null as boolean)", NULL};

#define ANY_TYPE_FORMS                                                                       \
    "coalesce(T, T)", "coalesce(T, null, T, T)", "nullif(T, T)", "if(B, T, T)#iif(B, T, T)", \
        "case when B then T end", "case when B then T when B then T else T end",             \
        "case I when I then T when 1 then T end"

static const char *const int_forms[] = {"I + I",
                                        "I - I",
                                        "I * j",
                                        "I - I * 3 + I",
                                        "- I",
                                        "I / nullif(I, 0)",
                                        "I % nullif(I, 0)",
                                        "I / 3",
                                        "I % 4",
                                        "I % 7",
                                        "case when j <> 0 then I / j end",
                                        "abs(I)",
                                        "sign(F)",
                                        "length(S)",
                                        "strpos(S, S)#instr(S, S)",
                                        "cast(F as int)",
                                        "cast(B as int)",
                                        ANY_TYPE_FORMS,
                                        NULL};
static const char *const float_forms[] = {
    "F + F", "F - I", "y * F", "I / nullif(y, 0)", "- F", "abs(F)", "cast(I as float)", ANY_TYPE_FORMS, NULL};
static const char *const string_forms[] = {"S || S",
                                           "S || I",
                                           "trim(S)",
                                           "ltrim(S, S)",
                                           "rtrim(S, S)",
                                           "replace(S, 'a', S)",
                                           "replace(S, 'ab', 'é')",
                                           "substr(S, I)",
                                           "substr(S, I, abs(I))",
                                           "hex(S)#nullif(lower(hex(coalesce(S, x'ff'))), 'ff')",
                                           "cast(I as text)",
                                           ANY_TYPE_FORMS,
                                           NULL};
static const char *const bool_forms[] = {"B and B",
                                         "B or B",
                                         "B or B and not B",
                                         "not B",
                                         "I = I",
                                         "I < I",
                                         "I >= F",
                                         "F > F",
                                         "F <> I",
                                         "F <= F",
                                         "S = S",
                                         "S <> S",
                                         "S < S",
                                         "S >= S",
                                         "B = B",
                                         "B > B",
                                         "I is null",
                                         "S is not null",
                                         "B is true",
                                         "B is not false",
                                         "I is distinct from I",
                                         "S is not distinct from S",
                                         "I between I and I",
                                         "S not between S and S",
                                         "I in (I, I)",
                                         "I not in (1, 5, -2, I, 0, 3)",
                                         "S in ('a', 'b', '', 'ab', S)",
                                         "F in (1, 0.5, null)",
                                         "S like S",
                                         "S not like S",
                                         "S like '%a_%' escape 'a'",
                                         "j <> 0 and I / j > 0",
                                         ANY_TYPE_FORMS,
                                         NULL};

static const char type_letters[] = "IFSB";
static const char *const *const leaves[] = {int_leaves, float_leaves, string_leaves, bool_leaves};
static const char *const *const forms[] = {int_forms, float_forms, string_forms, bool_forms};

static const char *pick(const char *const *choices, uint64_t *random)
{
    uint32_t count = 0;
    while (choices[count])
        count++;
    return choices[random_below(random, count)];
}

static void write_expression(struct buffer *text, size_t type, int depth, bool for_sqlite, uint64_t *random)
{
    const char *form = pick(depth && random_below(random, 5) ? forms[type] : leaves[type], random);
    if (for_sqlite && strchr(form, '#'))
        form = strchr(form, '#') + 1;
    buffer_append_byte(text, '(');
    for (; *form && *form != '#'; form++) {
        const char *letter = *form == 'T' ? &type_letters[type] : strchr(type_letters, *form);
        if (letter)
            write_expression(text, (size_t)(letter - type_letters), depth - 1, for_sqlite, random);
        else
            buffer_append_byte(text, *form);
    }
    buffer_append_byte(text, ')');
}

/* Sets the value, and appends it as SQL. */
static void make_value(spate_column *column, uint32_t row, struct buffer *sql, uint64_t *random)
{
    static const char *const texts[] = {"",   "a",  "b", "ab", "aab",   " a ", "éa",
                                        "a%", "_b", "%", "A",  "abéab", NULL};
    int number = (int)random_below(random, 13) - 6;
    if (column->type == SPATE_STRING) {
        const char *text = pick(texts, random);
        spate_column_set_string(column, row, string_of(text));
        buffer_printf(sql, "'%s'", text);
    } else if (column->type == SPATE_FLOAT) {
        column->floats[row] = number / 2.0;
        buffer_printf(sql, "%f", number / 2.0);
    } else if (column->type == SPATE_BOOL) {
        column->bools[row] = number > 0;
        buffer_printf(sql, "%d", number > 0);
    } else {
        column->ints[row] = number;
        buffer_printf(sql, "%d", number);
    }
}

static spate_batch *make_rows(sqlite3 *database, uint64_t random)
{
    spate_batch *batch = spate_batch_new_for(&schema, ROWS);
    struct buffer sql = {0};
    buffer_append_text(&sql, "pragma case_sensitive_like = on; create table data(i, j, x, y, s, t, p, q);");
    for (; batch->rows < ROWS; batch->rows++) {
        for (uint32_t i = 0; i < schema.count; i++) {
            buffer_append_text(&sql, i ? "," : "insert into data values(");
            /* Every other column has no nulls, which takes paths of its own. */
            if (i % 2 || random_below(&random, 4)) {
                make_value(batch->columns[i], batch->rows, &sql, &random);
            } else {
                spate_column_set_null(batch->columns[i], batch->rows);
                buffer_append_text(&sql, "null");
            }
        }
        buffer_append_text(&sql, ");");
    }
    ck_assert_int_eq(sqlite3_exec(database, buffer_text(&sql), NULL, NULL, NULL), SQLITE_OK);
    buffer_fini(&sql);
    return batch;
}

static bool agrees(const spate_column *column, uint32_t row, sqlite3_stmt *query)
{
    bool is_null = sqlite3_column_type(query, 0) == SQLITE_NULL;
    if (is_null || spate_column_is_null(column, row))
        return is_null && spate_column_is_null(column, row);
    if (column->type == SPATE_FLOAT)
        return column->floats[row] == sqlite3_column_double(query, 0);
    if (column->type != SPATE_STRING)
        return (column->type == SPATE_BOOL ? column->bools[row] : column->ints[row]) ==
               sqlite3_column_int64(query, 0);
    spate_string ours = spate_column_string(column, row);
    const char *theirs = (const char *)sqlite3_column_text(query, 0);
    return ours.size == strlen(theirs) && memcmp(ours.data, theirs, ours.size) == 0;
}

static void compare(sqlite3 *database, const spate_batch *batch, uint64_t seed)
{
    struct buffer text = {0}, sql = {0};
    write_expression(&text, seed % 4, DEPTH, false, &(uint64_t){seed});
    buffer_append_text(&sql, "select ");
    write_expression(&sql, seed % 4, DEPTH, true, &(uint64_t){seed});
    buffer_append_text(&sql, " from data order by rowid");
    sqlite3_stmt *query;
    ASSERT_THAT(!sqlite3_prepare_v2(database, buffer_text(&sql), -1, &query, NULL), "%s",
                sqlite3_errmsg(database));

    struct expr *expr = must_compile(buffer_text(&text), &(struct expr_scope){.schema = &schema});
    struct expr_run run = {0};
    spate_column *result = expr_evaluate(expr, batch, &run);
    for (uint32_t row = 0; row < ROWS; row++) {
        ASSERT_THAT(sqlite3_step(query) == SQLITE_ROW, "%s", sqlite3_errmsg(database));
        ASSERT_THAT(!expr_row_failed(&run, row), "seed %d: %s", (int)seed, run.reasons[row]);
        ASSERT_THAT(agrees(result, row, query), "seed %d, row %u: SQLite gives %s for %.1500s", (int)seed,
                    row, (const char *)sqlite3_column_text(query, 0), text.data);
    }
    spate_column_unref(result);
    expr_free(expr);
    sqlite3_finalize(query);
    buffer_fini(&text);
    buffer_fini(&sql);
}

START_TEST(random_expressions_agree)
{
    sqlite3 *database;
    ck_assert_int_eq(sqlite3_open(":memory:", &database), SQLITE_OK);
    spate_batch *batch = make_rows(database, 1);
    for (uint64_t seed = 0; seed < EXPRESSIONS; seed++)
        compare(database, batch, seed);
    spate_batch_unref(batch);
    sqlite3_close(database);
}
END_TEST

TEST_SUITE("expressions against SQLite", random_expressions_agree)
