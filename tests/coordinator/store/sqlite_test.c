#include <sqlite3.h>

#include "tests/coordinator/store/conformance.h"

static void open_fresh(void)
{
    snprintf(path, sizeof path, "%s/spate.db", scratch_folder());
    ASSERT_OK(sqlite_store_new(path, LIMITS, &store, &error), &error);
}

static void reopen(void)
{
    store->free(store);
    ASSERT_OK(sqlite_store_new(path, LIMITS, &store, &error), &error);
}

START_TEST(a_failed_write_leaves_the_store_usable)
{
    open_fresh();
    ck_assert_int_eq(store->add_event(store, 99, "no such topology", &error), ERROR_FAILED);
    ASSERT_CONTAINS(error.message, path);
    ASSERT_OK(store->add_event(store, add("job"), "fine", &error), &error);
    store->free(store);
}
END_TEST

START_TEST(a_database_of_version_1_is_upgraded_with_its_members)
{
    open_fresh();
    ASSERT_OK(
        store->add_member(store, &(struct store_member){"ann", ROLE_ADMIN, .public_key = "key"}, &error),
        &error);
    sqlite3 *database;
    ck_assert_int_eq(sqlite3_open(path, &database), SQLITE_OK);
    const char *undo =
        "DROP TRIGGER orphans; DROP TABLE streams; DROP TABLE functions; PRAGMA user_version = 1";
    ck_assert_int_eq(sqlite3_exec(database, undo, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
    reopen();
    struct store_function function = {"f", "ann", 1, {3, (uint8_t *)"a\0b"}};
    ASSERT_OK(store->save_function(store, &function, &error), &error);
    reopen();
    expect_seen(store->read_functions(store, see_function, &seen, &error), "f/ann/3 ");
    store->free(store);
}
END_TEST

START_TEST(a_newer_or_foreign_database_is_refused)
{
    static const char *const cases[][2] = {
        {"PRAGMA user_version = 3", "has version 3, and this Spate reads up to version 2"},
        {"PRAGMA application_id = 0", "is not a Spate database"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        open_fresh();
        store->free(store);
        sqlite3 *database;
        ck_assert_int_eq(sqlite3_open(path, &database), SQLITE_OK);
        ck_assert_int_eq(sqlite3_exec(database, cases[i][0], NULL, NULL, NULL), SQLITE_OK);
        sqlite3_close(database);
        ck_assert_int_eq(sqlite_store_new(path, LIMITS, &store, &error), ERROR_INVALID);
        ASSERT_CONTAINS(error.message, cases[i][1]);
    }
}
END_TEST

TEST_SUITE("sqlite", CONFORMANCE_TESTS, a_failed_write_leaves_the_store_usable,
           a_database_of_version_1_is_upgraded_with_its_members, a_newer_or_foreign_database_is_refused)
