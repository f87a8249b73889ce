/* The input is an expression. If it compiles, each of some awkward rows must give alone what it gives in a
 * batch. */
#include "engine/base/memory.h"
#include "engine/data/batch.h"
#include "engine/data/json.h"
#include "engine/expr/expr.h"
#include "operators/formats/decoder.h"
#include "tests/fuzz/fuzz.h"

static const spate_field fields[] = {
    {"n", SPATE_INT, NULL},  {"s", SPATE_STRING, NULL}, {"f", SPATE_FLOAT, NULL}, {"i", SPATE_INT, NULL},
    {"t", SPATE_TIME, NULL}, {"b", SPATE_BOOL, NULL},   {"j", SPATE_JSON, NULL},  {"y", SPATE_BYTES, NULL}};
static const struct format_options options = {.format = FORMAT_JSONL, .fields = {COUNT_OF(fields), fields}};

static const char rows[] =
    "{\"n\":0,\"s\":\"a,\u00e9 %\",\"f\":-1.5,\"i\":3,\"t\":\"2024-02-29T12:00:00Z\",\"b\":true,"
    "\"j\":{\"a\":[1,\"x\"]},\"y\":\"\\udcff\"}\n"
    "{\"n\":1}\n"
    "{\"n\":2,\"s\":\"\",\"f\":NaN,\"i\":-9223372036854775808,\"t\":\"1677-09-22\",\"b\":false,\"j\":\"12\","
    "\"y\":\"\"}\n"
    "{\"n\":3,\"s\":\"-1\",\"f\":1e308,\"i\":9223372036854775807,\"t\":\"2262-04-10\",\"j\":[],\"y\":\"1\"}"
    "\n";

static const spate_batch *awkward_rows(void)
{
    static spate_batch *batch;
    if (batch)
        return batch;
    struct decoder *decoder =
        decoder_new(&options, &(struct decoder_position){0}, (struct decoder_listener){0});
    REQUIRE(decoder_decode(decoder, spate_bytes(rows, strlen(rows)), true, SPATE_BATCH_ROWS, &batch, NULL) ==
                DECODER_END,
            "the rows cannot be read");
    decoder_free(decoder);
    return batch;
}

/* The caller frees it. */
static char *describe(const spate_column *column, const struct expr_run *run, uint32_t row)
{
    if (expr_row_failed(run, row))
        return string_format("! %s", run->reasons[row]);
    spate_column *alone = column_slice(column, row, 1);
    const char *problem = column_problem(alone, 1);
    REQUIRE(!problem, "the result of row %u %s", row, problem);
    spate_column_unref(alone);
    struct buffer text = {0};
    json_append_value(&text, column, row);
    buffer_append_byte(&text, '\0');
    return text.data;
}

static void check_row(const struct expr *expr, const spate_column *all, const struct expr_run *run_of_all,
                      uint32_t row)
{
    spate_batch *batch = spate_batch_slice(awkward_rows(), row, 1);
    struct expr_run run = {0};
    spate_column *result = expr_evaluate(expr, batch, &run);
    char *together = describe(all, run_of_all, row), *alone = describe(result, &run, 0);
    REQUIRE(strcmp(together, alone) == 0, "row %u gives %.500s in a batch, and %.500s alone", row, together,
            alone);
    free(together);
    free(alone);
    spate_column_unref(result);
    expr_run_fini(&run);
    spate_batch_unref(batch);
}

static void check_rows(const struct expr *expr)
{
    enum {
        MOST_COMPARED_BYTES = 4096 /* more would only slow the search */
    };
    const spate_batch *batch = awkward_rows();
    struct expr_run run = {0};
    spate_column *result = expr_evaluate(expr, batch, &run);
    REQUIRE(result->type == expr_type(expr), "the result has another type than the expression");
    bool is_small = !run.too_large && column_text_bytes(result, batch->rows) <= MOST_COMPARED_BYTES;
    for (uint32_t row = 0; is_small && row < batch->rows; row++)
        check_row(expr, result, &run, row);
    spate_column_unref(result);
    expr_run_fini(&run);
}

void fuzz_one(spate_string input)
{
    const struct expr_scope scope = {.schema = &options.fields, .random = &(struct expr_random){.seed = 1}};
    char *text = strndup(input.data, input.size);
    struct error error;
    struct expr *expr;
    /* It comes from YAML, which is UTF-8. */
    bool is_text = utf8_valid_prefix(input) == input.size;
    if (is_text && expr_compile(text, &scope, &expr, &error) == 0) {
        check_rows(expr);
        expr_free(expr);
    }
    struct expr_call call;
    if (is_text && expr_compile_call(text, &scope, &call, &error) == 0)
        expr_call_fini(&call);
    free(text);
}
