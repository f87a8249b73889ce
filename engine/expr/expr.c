#include "engine/expr/expr.h"

#include <fnmatch.h>
#include <string.h>

#include "engine/base/pool.h"
#include "engine/data/convert.h"
#include "engine/expr/syntax/parser.h"

static int check_text(const char *text, struct error *error)
{
    size_t size = strlen(text);
    if (size > EXPR_MAX_TEXT_BYTES)
        return error_set(error, ERROR_INVALID, "the expression is longer than %d KiB",
                         EXPR_MAX_TEXT_BYTES >> 10);
    if (utf8_valid_prefix((spate_string){text, size}) < size)
        return error_set(error, ERROR_INVALID, "the expression is not valid UTF-8");
    return 0;
}

static struct compiler compiler_for(const char *text, const struct expr_scope *scope, struct error *error)
{
    struct expr *expr = memory_new(1, sizeof *expr);
    expr->text = arena_string(&expr->arena, text, strlen(text));
    return (struct compiler){.expr = expr, .scope = scope, .error = error, .blamed = expr->text};
}

/* Whether a text that did not compile was probably meant as a string. */
static bool looks_like_plain_text(const struct compiler *compiler)
{
    const struct expr *expr = compiler->expr;
    return !strpbrk(expr->text, "'\"(<=>") && !memchr(expr->reads, true, sizeof expr->reads);
}

/* Whether a text that would compile to a number was probably meant as a string: a date, which would be two
 * subtractions, or a code in quotes, which would lose its leading zero. */
static bool looks_misread(const char *text, bool quoted)
{
    bool is_date = fnmatch("[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]", text, 0) == 0;
    bool is_code = text[0] == '0' && text[1] && !text[strspn(text, "0123456789")];
    return is_date || (quoted && is_code);
}

/* Hands over the expression, or frees it. */
static int finish(struct compiler *compiler, struct term *root, struct expr **expr)
{
    if (root && root->fault) {
        const struct term *culprit = root;
        for (uint32_t i = 0; i < culprit->argument_count;) {
            if (culprit->arguments[i]->fault != root->fault) {
                i++;
                continue;
            }
            culprit = culprit->arguments[i];
            i = 0;
        }
        compiler->blamed = culprit->source.data;
        root = compile_error(compiler, "%s", root->fault);
    }
    if (!root) {
        expr_free(compiler->expr);
        return ERROR_INVALID;
    }
    compiler->expr->root = root;
    *expr = compiler->expr;
    return 0;
}

int expr_compile(const char *text, const struct expr_scope *scope, struct expr **expr, struct error *error)
{
    *expr = NULL;
    if (check_text(text, error))
        return ERROR_INVALID;
    if (looks_misread(text, scope->quoted))
        return error_set(error, ERROR_INVALID, "this would be read as a number; for a string, write \"'%s'\"",
                         text);
    struct compiler compiler = compiler_for(text, scope, error);
    struct term *root = parse_whole(&compiler);
    if (!root && scope->quoted && looks_like_plain_text(&compiler)) {
        spate_string plain = {text, strlen(text)};
        error_append(error, " (YAML took the quotes off; for a string, write \"'%.*s'\")", EXCERPT(plain));
    }
    return finish(&compiler, root, expr);
}

int expr_compile_call(const char *text, const struct expr_scope *scope, struct expr_call *call,
                      struct error *error)
{
    *call = (struct expr_call){0};
    if (check_text(text, error))
        return ERROR_INVALID;
    struct compiler head = compiler_for(text, scope, error);
    size_t offset = 0;
    bool more = false;
    int status = parse_call_head(&head, call, &offset, &more) ? 0 : ERROR_INVALID;
    expr_free(head.expr);

    while (!status && more) {
        if (call->argument_count == EXPR_MAX_CALL_ARGUMENTS) {
            status = error_set(error, ERROR_INVALID, "%s() has more than %d arguments", call->name,
                               EXPR_MAX_CALL_ARGUMENTS);
            break;
        }
        struct compiler compiler = compiler_for(text, scope, error);
        struct term *root = parse_call_argument(&compiler, &offset, &more);
        status = finish(&compiler, root, &call->arguments[call->argument_count++]);
    }
    if (status)
        expr_call_fini(call);
    return status;
}

void expr_call_fini(struct expr_call *call)
{
    for (uint32_t i = 0; i < call->argument_count; i++)
        expr_free(call->arguments[i]);
    *call = (struct expr_call){0};
}

void expr_free(struct expr *expr)
{
    if (!expr)
        return;
    for (size_t i = 0; i < expr->constant_count; i++)
        spate_column_unref(expr->constants[i]);
    free(expr->constants);
    free(expr->questions);
    free(expr->pairs);
    arena_fini(&expr->arena);
    free(expr);
}

const char *expr_text(const struct expr *expr)
{
    return expr->text;
}

const struct expr_question *expr_questions(const struct expr *expr, uint32_t *count)
{
    *count = expr->question_count;
    return expr->questions;
}

const struct expr_pair *expr_pairs(const struct expr *expr, uint32_t *count)
{
    *count = expr->pair_count;
    return expr->pairs;
}

int expr_answer(const struct expr_question *question, const char *constant, struct expr_answer *answer,
                struct error *error)
{
    if (check_text(constant, error))
        return ERROR_INVALID;
    struct expr_scope scope = {.schema = &(spate_schema){0}};
    struct compiler compiler = compiler_for(constant, &scope, error);
    bool is_answered = build_answer(&compiler, question, parse_whole(&compiler), answer);
    expr_free(compiler.expr);
    return is_answered ? 0 : ERROR_INVALID;
}

spate_type expr_type(const struct expr *expr)
{
    return expr->root->type;
}

const struct spate_seal *expr_seal(const struct expr *expr)
{
    return expr->root->seal;
}

bool expr_settle_type(struct expr *expr, spate_type type)
{
    if (expr->root->untyped)
        expr->root = build_typed_null(&(struct compiler){.expr = expr}, type);
    return expr->root->type == type;
}

bool expr_reads_field(const struct expr *expr, uint32_t field)
{
    return field < COUNT_OF(expr->reads) && expr->reads[field];
}

static void find_good_rows(const struct expr_run *run, uint32_t count, struct row_set *good)
{
    row_set_fill(good, count);
    for (size_t i = 0; run->failed_count && i < ROW_SET_WORDS; i++)
        good->words[i] &= ~run->failed[i];
}

spate_column *expr_evaluate(const struct expr *expr, const spate_batch *batch, struct expr_run *run)
{
    struct frame frame = {.batch = batch, .rows = batch->rows, .run = run};
    struct row_set needed;
    find_good_rows(run, batch->rows, &needed);
    return value_to_column(term_evaluate(expr->root, &frame, &needed), expr->root, &frame, &needed);
}

uint32_t expr_good_rows(const struct expr_run *run, uint32_t count, uint16_t *rows)
{
    struct row_set good;
    find_good_rows(run, count, &good);
    return row_set_list(&good, rows);
}

uint32_t expr_select(const struct expr *condition, const spate_batch *batch, struct expr_run *run,
                     uint16_t *rows)
{
    assert(condition->root->type == SPATE_BOOL);
    struct value truth = value_of_column(expr_evaluate(condition, batch, run));
    struct row_set selected;
    find_good_rows(run, batch->rows, &selected);
    value_keep_equal(truth, batch->rows, true, &selected);
    value_release(truth);
    return row_set_list(&selected, rows);
}

void expr_run_fini(struct expr_run *run)
{
    pool_return(run->reasons);
    run->reasons = NULL;
}
