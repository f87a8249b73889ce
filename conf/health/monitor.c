/* Learns each patient's usual pulse, and reports when the pulse leaves it, comes back, or is not heard. */
#include <spate.h>
#include <string.h>

enum {
    IN_PATIENT,
    IN_PULSE
};

enum {
    OUT_AT,
    OUT_PATIENT,
    OUT_CONDITION,
    OUT_PULSE
};

enum condition {
    NORMAL,
    HIGH,
    LOW,
    SILENT
};

enum {
    LEARNING_READINGS = 10, /* before these, nothing is unusual */
    REMEMBERED_READINGS = 60,
};

struct limits {
    double tolerance;
    int64_t silence_ns;
};

/* Spate keeps one for each key, saves it with checkpoints, and moves it when the bolt scales. */
struct patient {
    double usual_pulse;
    int64_t silent_at;
    int32_t readings;
    enum condition condition;
};

/* Emits a row if the condition has changed. `pulse` may be NULL. */
static int report(spate_task *task, struct patient *patient, enum condition condition, int64_t at,
                  const double *pulse)
{
    static const char *const names[] = {
        [NORMAL] = "normal", [HIGH] = "high", [LOW] = "low", [SILENT] = "silent"};
    if (condition == patient->condition)
        return SPATE_OK;
    patient->condition = condition;
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_time(out, OUT_AT, at);
    spate_put_key(out, OUT_PATIENT);
    spate_put_string(out, OUT_CONDITION, (spate_string){names[condition], strlen(names[condition])});
    if (pulse)
        spate_put_int(out, OUT_PULSE, (int64_t)(*pulse + 0.5));
    else
        spate_put_null(out, OUT_PULSE);
    return spate_emit(out);
}

static int execute(spate_task *task, const spate_tuple *in)
{
    const struct limits *limits = spate_options(task);
    if (spate_is_null(in, IN_PULSE))
        return SPATE_OK;
    double pulse = spate_get_float(in, IN_PULSE);
    if (!(pulse >= 0 && pulse <= 400))
        return spate_reject(in, "a pulse of %g is a fault of the sensor", pulse);

    struct patient *patient = spate_state(task, sizeof *patient);
    int64_t at = spate_event_time(in);
    /* Rows can run ahead of the watermark, so a silence may be over before its timer has fired. */
    if (patient->readings > 0 && at > patient->silent_at &&
        report(task, patient, SILENT, patient->silent_at, NULL))
        return SPATE_FAILED;
    patient->silent_at = at + limits->silence_ns;
    spate_timer_set(task, SPATE_EVENT_TIME, patient->silent_at + 1);

    double excess = patient->readings < LEARNING_READINGS ? 0 : pulse - patient->usual_pulse;
    enum condition condition = excess > limits->tolerance ? HIGH : excess < -limits->tolerance ? LOW : NORMAL;
    if (condition == NORMAL) {
        patient->readings += patient->readings < REMEMBERED_READINGS;
        patient->usual_pulse += (pulse - patient->usual_pulse) / patient->readings;
    }
    return report(task, patient, condition, at, &pulse);
}

static int on_timer(spate_task *task, spate_clock clock, int64_t time)
{
    (void)clock, (void)time;
    struct patient *patient = spate_state(task, sizeof *patient);
    /* The end of the input fires every timer, and is no silence. */
    return spate_watermark(task) == INT64_MAX ? SPATE_OK
                                              : report(task, patient, SILENT, patient->silent_at, NULL);
}

static const spate_option options[] = {
    {"tolerance", SPATE_OPTION_FLOAT, offsetof(struct limits, tolerance), .fallback = "25", .minimum = "1",
     .help = "How many beats a minute the pulse may be from the usual one."},
    {"silence", SPATE_OPTION_DURATION, offsetof(struct limits, silence_ns), .fallback = "30s",
     .maximum = "1d", .help = "How long a patient may go without a reading."},
    {0},
};

SPATE_BOLT(monitor, .summary = "Reports changes in each patient's condition",
           .inputs = "patient: int, pulse: float",
           .outputs = "at: time, patient: int, condition: string, pulse: int", .options = options,
           .options_size = sizeof(struct limits), .execute = execute, .on_timer = on_timer);
