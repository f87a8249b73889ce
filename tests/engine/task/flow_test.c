/* Rows and punctuations between tasks, without rescaling. */
#include "engine/base/buffer.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

START_TEST(a_line_of_single_tasks_keeps_its_order)
{
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology = "operators:\n"
                    "  numbers: {use: generate, with: {count: 20000}}\n"
                    "  first: {use: filter, from: numbers, parallelism: 1, with: {where: n >= 0}}\n"
                    "  second: {use: filter, from: first, parallelism: 1, with: {where: n >= 0}}\n"
                    "  out: {use: write, from: second, with: {path: '-', format: text}}\n",
        .workers = 4,
        .max_delay_ns = MILLISECOND_NS,
        .max_turn_ns = MILLISECOND_NS});
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_str_eq(outcome->error.message, "");
    struct buffer expected = {0};
    for (int n = 0; n < 20000; n++)
        buffer_printf(&expected, "%d\n", n);
    ck_assert(strcmp(outcome->output, buffer_text(&expected)) == 0);
    buffer_fini(&expected);
}
END_TEST

TEST_SUITE("flow", a_line_of_single_tasks_keeps_its_order)
