/* Plans topologies over operators that exist only to be planned:
 *
 *     source   a spout. `fields` (default "word: string, n: int, at: time"), `path`, `single`, `rate`,
 * `token` pass     emits its first input. `keyed` keeps keyed state, `single` limits it to one task, `stream`
 * adds a stream, and `refuse` fails with that text join     as pass, with separate inputs count    reads "n:
 * int, word: string"; emits "total: int", and "word: string" on `odd` sink     emits nothing
 */
#ifndef TESTS_SUPPORT_PLANS_H
#define TESTS_SUPPORT_PLANS_H

#include "engine/topology/plan.h"
#include "tests/support/suite.h"

struct planned_source {
    spate_schema fields;
    const char *path;
    bool single;
    int64_t rate;
    const char *token;
};

extern const spate_operator *const planned_operators[];

/* How many more times `plan` than `release` has been called for pass and join. */
extern int planned_unreleased;

/* The file is /project/job.yaml, named as job.yaml from /caller. */
struct plan_request {
    const char *yaml;
    const char *definition[2]; /* a name and its value, or NULLs */
    bool runs_here;
    const spate_operator *const *builtins; /* NULL for those above */
};

int plan_attempt(struct plan_request request, struct plan **plan, struct error *error) MUST_CHECK;

/* Fails the test unless the topology is valid. */
struct plan *plan_accepted(struct plan_request request);
#define PLAN(...) plan_accepted((struct plan_request){.yaml = __VA_ARGS__})

/* Fails the test unless the topology is refused at that line with a message that has `part`. Returns the
 * message, which lasts until the next call. */
const char *plan_refused(unsigned line, const char *part, struct plan_request request);
#define REFUSED(line, part, ...) plan_refused(line, part, (struct plan_request){.yaml = __VA_ARGS__})

/* Lines 1 and 2 of most tests. */
#define WITH_SOURCE "operators:\n  s: {use: source}\n"

/* "name: type, ...", until the next call. */
const char *schema_spelled(const spate_schema *schema);

#endif
