/* Which types a value could have. The parsers that will read it decide. */
#include "engine/data/batch.h"
#include "engine/data/digits.h"
#include "engine/data/json.h"
#include "operators/formats/infer/internal.h"
#include "operators/formats/value.h"

static bool is_number(spate_string text, spate_type type, enum decimal_mark mark)
{
    int64_t room;
    spate_column column = {.type = type, .ints = &room};
    /* Having seen a decimal comma, it has nothing to warn of. */
    struct decoder decoder = {.options = &(struct format_options){.decimal = mark},
                              .position = &(struct decoder_position){.saw_decimal_comma = true}};
    return value_parse(&decoder, &column, 0, text) == NULL;
}

/* As a number, a postcode such as 01234 or a telephone number such as +4930123 would lose its start. */
static bool is_code(spate_string text)
{
    bool is_whole = !memchr(text.data, '.', text.size) && !memchr(text.data, ',', text.size);
    return text.size > 1 && (text.data[0] == '0' || (text.data[0] == '+' && is_whole && text.size > 7)) &&
           is_digit(text.data[1]);
}

static bool is_all_digits(spate_string text)
{
    uint64_t ignored = 0;
    return take_digits(text.data + (text.data[0] == '-'), text.data + text.size, &ignored) ==
           text.data + text.size;
}

static unsigned number_readings(spate_string text, enum decimal_mark mark, unsigned as_int, unsigned as_float)
{
    if (!memchr(text.data, mark == DECIMAL_POINT ? '.' : ',', text.size) && is_number(text, SPATE_INT, mark))
        return as_int | as_float;
    /* A whole number beyond 64 bits is an identifier, which a float would round. */
    return !is_all_digits(text) && is_number(text, SPATE_FLOAT, mark) ? as_float : 0;
}

static unsigned time_readings(spate_string text)
{
    int64_t time;
    return (parse_time_as(text, TIME_AUTO, &time) ? 0 : READS_AS_PLAIN_TIME) |
           (parse_time_as(text, TIME_DAY_FIRST, &time) ? 0 : READS_AS_DAY_FIRST) |
           (parse_time_as(text, TIME_MONTH_FIRST, &time) ? 0 : READS_AS_MONTH_FIRST);
}

unsigned readings_of(spate_string text, unsigned candidates)
{
    unsigned readings = 0;
    bool truth;
    if (candidates & READS_AS_FLOAT_BY_POINT && !is_code(text))
        readings |= number_readings(text, DECIMAL_POINT, READS_AS_INT_BY_POINT, READS_AS_FLOAT_BY_POINT);
    if (candidates & READS_AS_FLOAT_BY_COMMA && !is_code(text))
        readings |= number_readings(text, DECIMAL_COMMA, READS_AS_INT_BY_COMMA, READS_AS_FLOAT_BY_COMMA);
    if (candidates & READS_AS_BOOL && !parse_bool(text, &truth))
        readings |= READS_AS_BOOL;
    if (candidates & (READS_AS_PLAIN_TIME | READS_AS_DAY_FIRST | READS_AS_MONTH_FIRST))
        readings |= time_readings(text);
    if (candidates & READS_AS_JSON && (text.data[0] == '{' || text.data[0] == '[') && json_is_valid(text))
        readings |= READS_AS_JSON;
    return readings & candidates;
}

static bool keeps_null_word(struct survey *survey, struct evidence *evidence, spate_string text)
{
    if (!evidence->null_word)
        evidence->null_word = arena_string(&survey->inference->arena, text.data, text.size);
    return strlen(evidence->null_word) == text.size && memcmp(evidence->null_word, text.data, text.size) == 0;
}

void evidence_add(struct survey *survey, struct evidence *evidence, spate_string text, unsigned candidates)
{
    text = string_trimmed(text);
    if (text.size == 0)
        return;
    unsigned readings = readings_of(text, candidates & ~evidence->ruled_out);
    if (!readings && value_is_usual_null_word(text) && keeps_null_word(survey, evidence, text))
        return;
    evidence->values++;
    evidence->ruled_out |= READS_AS_ANYTHING & ~readings;
    evidence->has_comma |= memchr(text.data, ',', text.size) != NULL;
}
