/* Runs a topology twice over the seeded rows of two providers: in the clear, and from `encrypt` to `decrypt`
 * while it is rescaled and a runner is killed. The rows come from the operators `a` and `b`:
 *
 *     k: det(string)  g: det(int)  v: ope(int)  w: ope(float)  h: hom(int)  f: hom(float)  s: rnd(string)
 *     u: ope(int), in the domain of v  c: int  at: time  id: int
 *
 * All but the last two have nulls, the numbers are often negative, and the strings sometimes empty. */
#ifndef TESTS_SUPPORT_TWINS_H
#define TESTS_SUPPORT_TWINS_H

#include "tests/support/harness.h"

enum twins_claim {
    TWINS_EQUAL,        /* and no row is `partial` */
    TWINS_RECOVERS,     /* some rows are `partial`, but not the last or most, and the others are right */
    TWINS_ENDS_PARTIAL, /* likewise, but the last is too */
};

struct twins {
    const char *operators; /* lines of YAML; the results are those of `bolt` */
    uint64_t seed;
    enum twins_claim claim;
    uint32_t rows; /* of each provider; 300 if left out */
    bool has_one_task;
    bool uses_paillier;  /* for h */
    bool shares_secret;  /* for k, g, v and u */
    bool mixes_secrets;  /* with that: the providers' files differ, which no plan can show */
    bool changes_policy; /* of both, about halfway through */
    const char *last_by; /* a field of the results: only the last for each of its values counts */
};

/* SPATE_SEED=n in the environment gives other rows and faults. */
void twins_check(struct twins twins);

/* Only the sealed run, without faults. */
const struct outcome *twins_run_sealed(struct twins twins);

#endif
