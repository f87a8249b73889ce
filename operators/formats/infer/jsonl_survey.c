/* Gathers what each member of JSON Lines holds. */
#include "engine/data/json.h"
#include "operators/formats/infer/internal.h"
#include "operators/formats/scan.h"

struct visit {
    struct survey *survey;
    struct buffer scratch;
};

static spate_string unescaped(struct visit *visit, spate_string quoted)
{
    visit->scratch.size = 0;
    json_append_unescaped(&visit->scratch, quoted, false);
    return (spate_string){buffer_text(&visit->scratch), visit->scratch.size};
}

/* One more than a stream can have is kept, so that the excess shows. */
static struct evidence *find_or_add(struct survey *survey, spate_string name)
{
    for (size_t i = 0; i < survey->count; i++) {
        if (strcmp(survey->columns[i].name, name.data) == 0)
            return &survey->columns[i];
    }
    if (survey->count > SPATE_MAX_FIELDS)
        return NULL;
    struct evidence *added = ARRAY_PUSH(survey->columns, survey->count);
    added->name = arena_string(&survey->inference->arena, name.data, name.size);
    return added;
}

/* JSON says itself what is a number, so "12" stays a string. */
static void add_member(void *context, spate_string name, spate_string value)
{
    struct visit *visit = context;
    struct evidence *member = name.size > 2 ? find_or_add(visit->survey, unescaped(visit, name)) : NULL;
    char first = value.data[0];
    if (!member || first == 'n')
        return;
    member->has_container |= first == '{' || first == '[';
    if (first == '"')
        evidence_add(visit->survey, member, unescaped(visit, value),
                     READS_AS_PLAIN_TIME | READS_AS_DAY_FIRST | READS_AS_MONTH_FIRST);
    else if (first == 't' || first == 'f')
        evidence_add(visit->survey, member, value, READS_AS_BOOL);
    else
        evidence_add(visit->survey, member, value,
                     READS_AS_INT_BY_POINT | READS_AS_FLOAT_BY_POINT | READS_AS_PLAIN_TIME);
}

void jsonl_survey(struct survey *survey, struct sample sample)
{
    struct visit visit = {.survey = survey};
    const char *end = sample.text.data + sample.text.size;
    for (const char *at = sample.text.data; at < end;) {
        const char *line_end = scan_to_break_or(at, end, '\n');
        if (line_end < end || sample.is_whole)
            json_visit_members(string_between(at, line_end), add_member, &visit);
        at = line_end + (line_end < end);
    }
    buffer_fini(&visit.scratch);
}
