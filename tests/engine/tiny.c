/* A room with a fast heater element, as FMI 2 Model Exchange. Each macro adds one habit of real exporters. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
typedef struct { double t, u, x[2], asked; } M;  /* x: heater and room, K */
void *fmi2Instantiate() { M *m = calloc(1, sizeof *m); m->x[0] = m->x[1] = 293.15; return m; }
void fmi2FreeInstance(M *m) { free(m); }
int fmi2SetupExperiment(M *m, int a, double b, double start) {
#ifdef ZERO  /* Simulink: starts at time 0 only */
  if (start != 0) return 3;
#endif
  return 0; }
int fmi2EnterInitializationMode(M *m) {
#ifdef LEAK  /* Buildings' weather reader in BOPTEST's testcase2: one file left open */
  fopen("/dev/null", "r");
#endif
#ifdef STATIC  /* a count of all starts */
  static int starts; m->x[1] += starts++;
#endif
#ifdef CARRIED  /* the same, in a library that the FMU carries */
  extern int count_start(void); m->x[1] += count_start();
#endif
#ifdef RANDOM
  srand(1); usleep(20000); m->x[1] += rand() % 1000;
#endif
#ifdef STRTOK  /* the table reader in JModelica's FMUs */
  static char line[32]; int n = 0; strcpy(line, "1,2,3,4,5,6,7,8");  /* private to each copy of the library */
  for (char *p = strtok(line, ","); p; p = strtok(NULL, ",")) { n++; usleep(20000); }  /* as slow as a 1 MB file */
  if (n != 8) return 3;
#endif
  return 0; }
int fmi2GetDerivatives(M *m, double *d) {
#ifdef RANGE  /* JModelica: a failed assertion at a solver's trial point gives fmi2Error, and the instance lives on */
  if (m->x[0] < 200 || m->x[0] > 400) return 3;
#endif
  d[0] = (m->x[1] + 40 * m->u - m->x[0]) / 10; d[1] = (m->x[0] - m->x[1] + 278.15 - m->x[1]) / 2e4; return 0; }
#ifdef SLOPE  /* directional derivatives, times SLOPE */
int fmi2GetDirectionalDerivative(M *m, unsigned *of, size_t n, unsigned *by, size_t k, double *v, double *d) {
  m->asked++; d[0] = SLOPE * (v[1] - v[0]) / 10; d[1] = SLOPE * (v[0] - 2 * v[1]) / 2e4;
  return of[0] == 3 && by[0] == 1 && n == 2 && k == 2 ? 0 : 3; }
#endif
#ifdef STATE
int fmi2GetFMUstate(M *m, M **s) { *s = memcpy(malloc(sizeof *m), m, sizeof *m); return 0; }
int fmi2SetFMUstate(M *m, M *s) { *m = *s; return 0; }
int fmi2FreeFMUstate(M *m, M **s) { free(*s); return 0; }
int fmi2SerializedFMUstateSize(M *m, M *s, size_t *size) { *size = sizeof *s; return 0; }
int fmi2SerializeFMUstate(M *m, M *s, M *bytes) { *bytes = *s; return 0; }
int fmi2DeSerializeFMUstate(M *m, M *bytes, size_t size, M **s) { return fmi2GetFMUstate(bytes, s); }
#endif
int fmi2GetReal(M *m, unsigned *r, size_t n, double *v) { while (n--) v[n] = r[n] == 0 ? m->u : r[n] < 3 ? m->x[r[n] - 1] : m->asked; return 0; }
int fmi2SetReal(M *m, unsigned *r, size_t n, double *v) { while (n--) if (!r[n]) m->u = v[n]; return 0; }
int fmi2SetTime(M *m, double t) { m->t = t; return 0; }
int fmi2SetContinuousStates(M *m, double *x) { memcpy(m->x, x, 16); return 0; }
int fmi2GetContinuousStates(M *m, double *x) { memcpy(x, m->x, 16); return 0; }
int fmi2GetNominalsOfContinuousStates(M *m, double *x) { x[0] = x[1] = 300; return 0; }
int fmi2CompletedIntegratorStep(M *m, int a, int *e, int *t) { *e = *t = 0; return 0; }
int fmi2NewDiscreteStates(M *m, void *info) { memset(info, 0, 32); return 0; }
#define OK(f) int fmi2##f() { return 0; }
OK(Reset) OK(Terminate) OK(ExitInitializationMode) OK(EnterEventMode) OK(EnterContinuousTimeMode) OK(GetEventIndicators)
