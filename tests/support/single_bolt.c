#include "tests/support/single_bolt.h"

#include "tests/support/suite.h"

const struct outcome *run_bolt(const char *rows, const char *bolt)
{
    return run_topology("operators:\n"
                        "  rows: {use: generate, with: {%s}}\n"
                        "  bolt: {from: rows, %s}\n"
                        "  out: {use: write, from: bolt, with: {path: '-', format: csv}}\n",
                        rows, bolt);
}

const struct outcome *check_bolt(const char *rows, const char *bolt, const char *output)
{
    const struct outcome *outcome = run_bolt(rows, bolt);
    ASSERT_THAT(!outcome->error.code, "%s: %s", bolt, outcome->error.message);
    ASSERT_THAT(strcmp(outcome->output, output) == 0, "%s gives\n%.800s\nand not\n%.800s", bolt,
                outcome->output, output);
    return outcome;
}

void check_bolt_refused(const char *rows, const char *bolt, const char *reason)
{
    const struct outcome *outcome = run_bolt(rows, bolt);
    ASSERT_THAT(!outcome->status, "%s is not refused", bolt);
    ASSERT_CONTAINS(outcome->error.message, ":3:");
    ASSERT_CONTAINS(outcome->error.message, reason);
}
