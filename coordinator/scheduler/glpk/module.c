/* The solver module: the only code that links GLPK. It uses nothing of the program that loads it. */
#include <glpk.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include "coordinator/scheduler/sdp/milp.h"
#include "engine/base/clock.h"

enum {
    MEMORY_LIMIT_MB = 512
};

/* GLPK counts rows and columns from 1. All memory comes from glp_alloc, so that glp_free_env releases it
 * however the run ends. */
struct run {
    const struct milp *milp;
    struct milp_result *result;
    int64_t deadline_ns;
    glp_prob *program;
    int cutoff_column; /* see offer_cutoff */
    bool is_cutoff_offered;
    jmp_buf on_error;
};

static int bound_type(double least, double most)
{
    if (isinf(least))
        return isinf(most) ? GLP_FR : GLP_UP;
    if (isinf(most))
        return GLP_LO;
    return least == most ? GLP_FX : GLP_DB;
}

static void load_entries(struct run *run)
{
    int count = (int)run->milp->entry_count;
    int *rows = glp_alloc(count + 1, sizeof *rows), *columns = glp_alloc(count + 1, sizeof *columns);
    double *values = glp_alloc(count + 1, sizeof *values);
    for (int i = 0; i < count; i++) {
        rows[i + 1] = (int)run->milp->entries[i].row + 1;
        columns[i + 1] = (int)run->milp->entries[i].column + 1;
        values[i + 1] = run->milp->entries[i].value;
    }
    glp_load_matrix(run->program, count, rows, columns, values);
}

static void load(struct run *run)
{
    const struct milp *milp = run->milp;
    run->program = glp_create_prob();
    run->cutoff_column = (int)milp->column_count + 1;
    glp_add_cols(run->program, run->cutoff_column);
    glp_set_obj_coef(run->program, run->cutoff_column, isinf(milp->cutoff) ? 0 : milp->cutoff);
    for (int i = 0; i < (int)milp->column_count; i++) {
        const struct milp_column *column = &milp->columns[i];
        glp_set_col_kind(run->program, i + 1, column->is_integer ? GLP_IV : GLP_CV);
        glp_set_col_bnds(run->program, i + 1, bound_type(0, column->most), 0, column->most);
        glp_set_obj_coef(run->program, i + 1, column->cost);
    }
    if (milp->row_count > 0)
        glp_add_rows(run->program, (int)milp->row_count);
    for (int i = 0; i < (int)milp->row_count; i++) {
        const struct milp_row *row = &milp->rows[i];
        glp_set_row_bnds(run->program, i + 1, bound_type(row->least, row->most), row->least, row->most);
    }
    load_entries(run);
}

/* GLPK has no cutoff, but it prunes by the cost of any solution that it is handed, and does not check that
 * one against the rows or bounds. This one sets only a column that is otherwise fixed at 0. */
static void offer_cutoff(struct run *run, glp_tree *tree)
{
    double *values = glp_alloc(run->cutoff_column + 1, sizeof *values);
    memset(values, 0, (size_t)run->cutoff_column * sizeof *values);
    values[run->cutoff_column] = 1;
    glp_ios_heur_sol(tree, values);
    run->is_cutoff_offered = true;
}

static void on_search_step(glp_tree *tree, void *context)
{
    struct run *run = context;
    if (clock_steady_ns() >= run->deadline_ns)
        glp_ios_terminate(tree);
    else if (glp_ios_reason(tree) == GLP_IHEUR && !run->is_cutoff_offered && !isinf(run->milp->cutoff))
        offer_cutoff(run, tree);
}

static int remaining_ms(const struct run *run)
{
    int64_t remaining = (run->deadline_ns - clock_steady_ns()) / MILLISECOND_NS;
    return (int)CLAMP(remaining, 0, INT_MAX - 1);
}

static void note_outcome(struct run *run, const char *routine, int code)
{
    if (code != 0 && code != GLP_ETMLIM && code != GLP_ESTOP)
        snprintf(run->result->failure, sizeof run->result->failure, "%s returned %d", routine, code);
}

/* Without its presolver, which would renumber the columns, glp_intopt needs an optimal basis to start from.
 */
static bool solve_relaxation(struct run *run)
{
    glp_smcp settings;
    glp_init_smcp(&settings);
    settings.msg_lev = GLP_MSG_OFF;
    settings.meth = GLP_DUALP;
    settings.tm_lim = remaining_ms(run);
    int code = glp_simplex(run->program, &settings);
    note_outcome(run, "glp_simplex", code);
    run->result->is_complete = code == 0 && glp_get_status(run->program) == GLP_NOFEAS;
    return code == 0 && glp_get_status(run->program) == GLP_OPT;
}

static void branch_and_bound(struct run *run)
{
    glp_iocp settings;
    glp_init_iocp(&settings);
    settings.msg_lev = GLP_MSG_OFF;
    settings.tol_int = 1e-7;
    settings.tol_obj = 1e-8;
    settings.tm_lim = remaining_ms(run);
    settings.cb_func = on_search_step;
    settings.cb_info = run;
    int code = glp_intopt(run->program, &settings), status = glp_mip_status(run->program);
    note_outcome(run, "glp_intopt", code);

    struct milp_result *result = run->result;
    result->is_complete = code == 0 && (status == GLP_OPT || status == GLP_NOFEAS);
    result->has_values = (status == GLP_OPT || status == GLP_FEAS) &&
                         glp_mip_col_val(run->program, run->cutoff_column) == 0 &&
                         glp_mip_obj_val(run->program) < run->milp->cutoff;
    for (int i = 0; result->has_values && i < (int)run->milp->column_count; i++)
        result->values[i] = glp_mip_col_val(run->program, i + 1);
}

/* GLPK turns its output back on to report an error, so the first line that arrives is the cause. */
static int on_output(void *context, const char *text)
{
    struct milp_result *result = ((struct run *)context)->result;
    if (glp_at_error() && !result->failure[0])
        snprintf(result->failure, sizeof result->failure, "%.*s", (int)strcspn(text, "\n"), text);
    return 1;
}

/* GLPK would abort if this returned. */
static void on_error(void *context)
{
    longjmp(((struct run *)context)->on_error, 1);
}

static void run_guarded(struct run *run)
{
    if (setjmp(run->on_error)) {
        run->result->is_complete = run->result->has_values = false;
        return;
    }
    glp_term_out(GLP_OFF);
    glp_term_hook(on_output, run);
    glp_error_hook(on_error, run);
    glp_mem_limit(MEMORY_LIMIT_MB);
    load(run);
    if (solve_relaxation(run))
        branch_and_bound(run);
}

static void solve(const struct milp *milp, int64_t deadline_ns, struct milp_result *result)
{
    /* GLPK keeps its state for each thread, unless it was built without that. */
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    bool takes_turns = !glp_config("TLS");
    *result = (struct milp_result){.values = result->values};
    struct timespec until = {deadline_ns / SECOND_NS, deadline_ns % SECOND_NS};
    if (takes_turns && pthread_mutex_clocklock(&turn, CLOCK_MONOTONIC, &until) != 0)
        return;
    if (glp_init_env() == 0) {
        run_guarded(&(struct run){.milp = milp, .result = result, .deadline_ns = deadline_ns});
        glp_free_env();
    } else {
        snprintf(result->failure, sizeof result->failure, "GLPK could not start");
    }
    if (takes_turns)
        pthread_mutex_unlock(&turn);
}

__attribute__((visibility("default")))
const struct milp_solver spate_milp_solver = {MILP_SOLVER_VERSION, solve};
