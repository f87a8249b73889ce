/* The steps of an inference. Only operators/formats/infer includes this. */
#ifndef OPERATORS_FORMATS_INFER_INTERNAL_H
#define OPERATORS_FORMATS_INFER_INTERNAL_H

#include "operators/formats/infer/infer.h"

/* The ways in which a value might be read, one bit each. */
enum reading {
    READS_AS_INT_BY_POINT = 1 << 0,
    READS_AS_FLOAT_BY_POINT = 1 << 1,
    READS_AS_INT_BY_COMMA = 1 << 2,
    READS_AS_FLOAT_BY_COMMA = 1 << 3,
    READS_AS_BOOL = 1 << 4,
    READS_AS_DAY_FIRST = 1 << 5,
    READS_AS_MONTH_FIRST = 1 << 6,
    READS_AS_PLAIN_TIME = 1 << 7, /* with no option */
    READS_AS_JSON = 1 << 8,
    READS_AS_ANYTHING = (1 << 9) - 1,
};

/* What the values of a column or member have shown. */
struct evidence {
    const char *name;
    uint64_t values;       /* that are not empty */
    unsigned ruled_out;    /* enum reading */
    const char *null_word; /* the first that it has; the others rule everything out */
    bool has_comma;
    bool has_container; /* a JSON object or array */
};

struct survey {
    struct inference *inference;
    struct evidence *columns;
    size_t count;
};

void inference_note(struct inference *inference, const char *format, ...) PRINTF_LIKE(2);

/* readings.c. `candidates` are those worth trying. */
unsigned readings_of(spate_string text, unsigned candidates);
void evidence_add(struct survey *survey, struct evidence *evidence, spate_string text, unsigned candidates);

/* csv_survey.c. The first returns 0 if no delimiter gives the rows several columns. */
char csv_guess_delimiter(struct sample sample);
void csv_survey(struct survey *survey, struct sample sample);

/* jsonl_survey.c */
void jsonl_survey(struct survey *survey, struct sample sample);

/* choice.c. Sets the fields, and the options that settle their spelling. */
void choose_fields(const struct survey *survey);

#endif
