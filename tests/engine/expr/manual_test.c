/* Suites run from the root of the repository. */
#include <stdio.h>

#include "engine/base/file.h"
#include "engine/expr/functions/functions.h"
#include "operators/aggregate/functions.h"
#include "tests/support/suite.h"

static void check_listed(const char *manual, const char *name)
{
    char first[80], later[80];
    snprintf(first, sizeof first, "\n| `%s(", name);
    snprintf(later, sizeof later, ")`, `%s(", name);
    ASSERT_THAT(strstr(manual, first) || strstr(manual, later), "the manual does not list %s", name);
}

START_TEST(every_function_is_listed)
{
    struct buffer manual = {0};
    struct error error;
    ASSERT_OK(file_read("docs/expressions.md", 1 << 20, &manual, &error), &error);
    for (const struct function *const *table = function_tables; *table; table++) {
        for (const struct function *function = *table; function->name; function++)
            check_listed(buffer_text(&manual), function->name);
    }
    manual.size = 0;
    ASSERT_OK(file_read("docs/aggregates.md", 1 << 20, &manual, &error), &error);
    for (const struct aggregate_function *const *family = aggregate_families; *family; family++) {
        for (const struct aggregate_function *function = *family; function->name; function++)
            check_listed(buffer_text(&manual), function->name);
    }
    buffer_fini(&manual);
}
END_TEST

TEST_SUITE("the manual of expressions", every_function_is_listed)
