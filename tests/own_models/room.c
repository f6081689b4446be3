/* Two rooms as an FMU of version FMI (2 or 3), in both interfaces. Words in its token make it misbehave.
 *
 *   tau dT/dt = outdoor + 30 heat + boost + 2 (mode - 1) - T, or outdoor - T while it is not enabled.
 *
 * A state event marks the first room passing 25 degC, and a time event ticks every 1000 s. */
#include <fcntl.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The value references, as in fmus.py. HEAT, T and RATE have two elements. */
enum { TIME, HEAT, T = 3, RATE = 5, OUTDOOR = 7, BOOST, ENABLED, MODE, TAU, FAULT_TIME, LABEL, WARM, WARM_SINCE, TICKS,
       MODE_SEEN, LABEL_LENGTH, STORED, MARGIN, KELVIN, IDLE, COUNT };
enum { OK, DISCARD = 2, ERROR, FATAL };

#if FMI == 2
#define NAME(name) fmi2##name
typedef int Flag;
typedef void Logger(void *, const char *, int, const char *, const char *, ...);
#else
#define NAME(name) fmi3##name
typedef bool Flag;
typedef void Logger(void *, int, const char *, const char *);
#endif

typedef struct {
    double v[COUNT], next_tick, first_step;
    char habits[200], notes[4096];
    Logger *logger;
    void *environment;
} Room;

static int instances;

#ifdef NEEDS_HELPER
extern int helper(void);
int call_helper(void) { return helper(); }
#endif

static bool has(Room *room, const char *habit) { return strstr(room->habits, habit); }

static int complain(Room *room, int status, const char *message) {
#if FMI == 2
    room->logger(room->environment, "room", status, "error", "%s", message);
#else
    room->logger(room->environment, status, "error", message);
#endif
    return status;
}

/* Swaps a number with the one in a file that all instances share. */
static double swap_note(Room *room, double given) {
    double found = 0;
    int file = open(room->notes, O_RDWR | O_CREAT, 0600);
    pread(file, &found, sizeof found, 0), pwrite(file, &given, sizeof given, 0);
    close(file);
    return found;
}

static void start_afresh(Room *room) {
    double *v = room->v, stored = v[STORED];
    memset(v, 0, sizeof room->v);
    v[T] = v[T + 1] = 20;
    v[OUTDOOR] = 10, v[ENABLED] = v[MODE] = 1, v[TAU] = 3600, v[FAULT_TIME] = 5000, v[STORED] = stored;
    if (has(room, "trace")) v[TAU] = 200;
    room->first_step = 0;
}

static Room *instantiate(const char *token, const char *resources, Logger *logger, void *environment) {
    Room *room = calloc(1, sizeof *room);
    snprintf(room->habits, sizeof room->habits, "%s", token);
    room->logger = logger, room->environment = environment;
    if (has(room, "stillborn")) *(volatile int *)0 = 0;
    if (has(room, "once") && instances) return complain(room, ERROR, "one instance only"), NULL;
    if (has(room, "spawn") && fork() == 0) execlp("sleep", "sleep", "600", NULL);
    instances++;
    char path[4096];
    snprintf(path, sizeof path, FMI == 2 ? "%s/stored.txt" : "%sstored.txt", resources + (FMI == 2 ? strlen("file://") : 0));
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%lf", &room->v[STORED]) != 1) return complain(room, ERROR, "no resource"), NULL;
    fclose(file);
    if (has(room, "unclosed")) open(path, O_RDONLY);
    strcat(strcpy(room->notes, path), ".notes");
    if (has(room, "gossip")) swap_note(room, 0);
    start_afresh(room);
    return room;
}

static double settles_at(Room *room, int index) {
    double *v = room->v, heat = v[HEAT + index];
    if (has(room, "fragile")) heat /= 100;
    if (has(room, "tap")) heat = v[IDLE] > 0 ? -v[IDLE] : heat;
    if (has(room, "pulse") && fabs(fmod(v[TIME], 3600) - 1450) < 30) heat += 10;
    return v[OUTDOOR] + v[ENABLED] * (30 * heat + v[BOOST] + 2 * (v[MODE] - 1));
}

static double *refreshed(Room *room) {
    double *v = room->v;
    for (int i = 0; i < 2; i++) v[RATE + i] = (settles_at(room, i) - v[T + i]) / v[TAU];
    v[MODE_SEEN] = v[MODE], v[MARGIN] = v[T] - 25, v[KELVIN] = v[T] + 273.15;
    return v;
}

static void update_discrete(Room *room, double crossing) {
    double *v = room->v;
    bool warm = v[T] == 25 ? settles_at(room, 0) > 25 : v[T] > 25;
    if (warm && !v[WARM]) v[WARM_SINCE] = crossing;
    v[WARM] = warm;
    for (; v[TIME] >= room->next_tick; room->next_tick += 1000) v[TICKS]++;
}

/* Called as each step ends. */
static int misbehave(Room *room, Flag *terminate) {
    *terminate = false;
    if (has(room, "slow")) usleep(2000);
    if (has(room, "leak")) memset(malloc(2000), 1, 2000);
    if (room->v[TIME] < room->v[FAULT_TIME]) return OK;
    if (has(room, "frost") && room->v[T] < 12) return complain(room, ERROR, "the pipes froze");
    if (has(room, "fragile") && room->v[HEAT] > 1) return complain(room, ERROR, "the valve broke");
    if (has(room, "segfault")) *(volatile int *)0 = 0;
    if (has(room, "abort")) abort();
    if (has(room, "exit")) exit(0);
    if (has(room, "hang")) for (puts("hanging"), fflush(stdout);;) pause();
    if (has(room, "fatal")) return complain(room, FATAL, "the boiler burst");
    if (has(room, "error")) return complain(room, ERROR, "the boiler burst");
    *terminate = has(room, "terminate");
    return OK;
}

static int do_step(Room *room, double step, Flag *terminate) {
    double *v = room->v;
    if (has(room, "diary") && !room->first_step) v[T] += swap_note(room, 1);
    if (has(room, "gossip")) v[T] += swap_note(room, v[HEAT]);
    if (!room->first_step) room->first_step = step;
    if (has(room, "fixed") && step != room->first_step) return complain(room, ERROR, "the step changed");
    double crossing = v[TIME] + v[TAU] * log((v[T] - settles_at(room, 0)) / (25 - settles_at(room, 0)));
    for (int i = 0; i < 2; i++)
        v[T + i] += (settles_at(room, i) - v[T + i]) * (has(room, "euler") ? step / v[TAU] : -expm1(-step / v[TAU]));
    v[TIME] += step;
    update_discrete(room, crossing);
    return misbehave(room, terminate);
}

static int width(uint32_t reference) {
    return FMI == 3 && (reference == HEAT || reference == T || reference == RATE) ? 2 : 1;
}

#define ACCESSORS(Kind, Type)                                                                       \
    int NAME(Get##Kind)(Room *room, const uint32_t *references, size_t count, Type *values) {       \
        double *v = refreshed(room);                                                                \
        for (size_t i = 0; i < count; i++)                                                          \
            for (int j = 0; j < width(references[i]); j++) *values++ = v[references[i] + j];        \
        return OK;                                                                                  \
    }                                                                                               \
    int NAME(Set##Kind)(Room *room, const uint32_t *references, size_t count, const Type *values) { \
        for (size_t i = 0; i < count; i++)                                                          \
            for (int j = 0; j < width(references[i]); j++) room->v[references[i] + j] = *values++;  \
        return OK;                                                                                  \
    }

ACCESSORS(Boolean, Flag)

int NAME(SetString)(Room *room, const uint32_t *references, size_t count, const char **values) {
    room->v[LABEL_LENGTH] = strlen(values[0]);
    return OK;
}

int NAME(Reset)(Room *room) {
    if (!has(room, "noreset")) start_afresh(room);
    return OK;
}

static int begin_at(Room *room, double time) {
    room->v[TIME] = time, room->next_tick = 1000 * (floor(time / 1000) + 1);
    return OK;
}

void NAME(FreeInstance)(Room *room) { free(room); }
int NAME(ExitInitializationMode)(Room *room) { return OK; }
int NAME(EnterEventMode)(Room *room) { return OK; }
int NAME(EnterContinuousTimeMode)(Room *room) { return OK; }
int NAME(Terminate)(Room *room) { return OK; }
int NAME(SetDebugLogging)(Room *room) { return OK; }
int NAME(SetTime)(Room *room, double time) { return room->v[TIME] = time, OK; }

/* With "trace" the solver sees states far below their nominal values. */
static int scaled(Room *room, double *to, const double *from, int power) {
    for (int i = 0; i < 2; i++) to[i] = has(room, "trace") ? from[i] * pow(1e-8, power) : from[i];
    return OK;
}

int NAME(SetContinuousStates)(Room *room, const double *x) { return scaled(room, room->v + T, x, -1); }
int NAME(GetContinuousStates)(Room *room, double *x) { return scaled(room, x, room->v + T, 1); }
int NAME(GetNominalsOfContinuousStates)(Room *room, double *x) { return x[0] = x[1] = 1, OK; }
int NAME(GetEventIndicators)(Room *room, double *z) { return *z = refreshed(room)[MARGIN], OK; }
static int derivatives(Room *room, double *x) { return scaled(room, x, refreshed(room) + RATE, 1); }

int NAME(CompletedIntegratorStep)(Room *room, Flag no_restore, Flag *event, Flag *terminate) {
    *event = false;
    return misbehave(room, terminate);
}

static int update(Room *room, Flag *again, Flag *terminate, Flag *nominals, Flag *states, Flag *timed, double *next) {
    update_discrete(room, room->v[TIME]);
    *again = *terminate = *nominals = *states = false;
    *timed = true, *next = room->next_tick;
    return OK;
}

/* Importers may insist on finding these. */
#define REFUSES(name) int NAME(name)(void) { return ERROR; }
REFUSES(GetString) REFUSES(GetDirectionalDerivative)

#if FMI == 2
REFUSES(SetRealInputDerivatives) REFUSES(GetRealOutputDerivatives) REFUSES(CancelStep) REFUSES(GetStatus)
REFUSES(GetRealStatus) REFUSES(GetIntegerStatus) REFUSES(GetBooleanStatus) REFUSES(GetStringStatus)

typedef struct { Logger *logger; void *allocate, *release, *finished, *environment; } Callbacks;
typedef struct { Flag again, terminate, nominals, states, timed; double next; } EventInfo;

ACCESSORS(Real, double)
ACCESSORS(Integer, int)

const char *fmi2GetVersion(void) { return "2.0"; }
const char *fmi2GetTypesPlatform(void) { return "default"; }
int fmi2SetupExperiment(Room *room, Flag given, double tolerance, double start) { return begin_at(room, start); }
int fmi2EnterInitializationMode(Room *room) { return OK; }
int fmi2GetDerivatives(Room *room, double *x) { return derivatives(room, x); }

Room *fmi2Instantiate(const char *name, int kind, const char *token, const char *resources, const Callbacks *callbacks) {
    return instantiate(token, resources, callbacks->logger, callbacks->environment);
}

int fmi2NewDiscreteStates(Room *room, EventInfo *e) {
    return update(room, &e->again, &e->terminate, &e->nominals, &e->states, &e->timed, &e->next);
}

int fmi2DoStep(Room *room, double time, double step) {
    Flag terminate;
    int status = do_step(room, step, &terminate);
    return status == OK && terminate ? DISCARD : status;
}
#else
ACCESSORS(Float64, double)
ACCESSORS(Float32, float)
ACCESSORS(UInt8, uint8_t)
ACCESSORS(Int32, int32_t)
ACCESSORS(Int64, int64_t)

const char *fmi3GetVersion(void) { return "3.0"; }
int fmi3EnterInitializationMode(Room *room, Flag given, double tolerance, double start) { return begin_at(room, start); }
int fmi3GetContinuousStateDerivatives(Room *room, double *x) { return derivatives(room, x); }

Room *fmi3InstantiateModelExchange(const char *name, const char *token, const char *resources, Flag visible,
                                   Flag logging, void *environment, Logger *logger) {
    return instantiate(token, resources, logger, environment);
}

Room *fmi3InstantiateCoSimulation(const char *name, const char *token, const char *resources, Flag visible, Flag logging,
                                  Flag events, Flag early, void *wanted, size_t count, void *environment, Logger *logger) {
    return instantiate(token, resources, logger, environment);
}

int fmi3UpdateDiscreteStates(Room *room, Flag *again, Flag *terminate, Flag *nominals, Flag *states, Flag *timed, double *next) {
    return update(room, again, terminate, nominals, states, timed, next);
}

int fmi3DoStep(Room *room, double time, double step, Flag no_restore, Flag *event, Flag *terminate, Flag *early, double *reached) {
    int status = do_step(room, step, terminate);
    *event = *early = false, *reached = room->v[TIME];
    return status;
}
#endif
