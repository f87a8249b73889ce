/* Descriptors for the loader: good ones, ones from other versions of spate.h, and faulty ones. */
#include <spate.h>

static int execute(spate_task *task, const spate_tuple *tuple)
{
    (void)task, (void)tuple;
    return SPATE_OK;
}

static int refuse_migration(spate_task *task, uint32_t old_version, spate_string state, spate_string tail)
{
    (void)task, (void)old_version, (void)state, (void)tail;
    return SPATE_FAILED;
}

struct options {
    int64_t limit;
    const char *token;
};

static const spate_option options[] = {
    {"limit", SPATE_OPTION_INT, offsetof(struct options, limit), .fallback = "10", .minimum = "1",
     .help = "The most that it lets through."},
    {"token", SPATE_OPTION_STRING, offsetof(struct options, token), .flags = SPATE_OPTION_SECRET},
    {0},
};

SPATE_BOLT(tally, .summary = "Counts words", .inputs = "word: string", .outputs = "word: string, n: int",
           .options = options, .options_size = sizeof(struct options), .execute = execute);

#define HEADER(size, version) \
    .struct_size = (size), .abi_version = (version), .kind = SPATE_KIND_BOLT, .name = "x", .execute = execute

const spate_operator spate_operator_older = {
    HEADER(offsetof(spate_operator, state_version), SPATE_ABI_VERSION), .state_version = 7,
    .migrate = refuse_migration};

const struct {
    spate_operator known;
    char unknown[64];
} spate_operator_newer = {{HEADER(sizeof(spate_operator) + 64, SPATE_ABI_VERSION), .state_version = 7},
                          "more"};

const spate_operator spate_operator_future = {HEADER(sizeof(spate_operator), SPATE_ABI_VERSION + 1)};
const spate_operator spate_operator_tiny = {HEADER(8, SPATE_ABI_VERSION)};

SPATE_BOLT(idle, .summary = "Has no callback");
SPATE_SPOUT(dry, .outputs = "n: int");
SPATE_BOLT(mistyped, .outputs = "n: integer", .execute = execute);
SPATE_BOLT(unsized, .options = options, .execute = execute);
