package Traps "Tiny models that a solver or the runtime can get wrong, each with a known answer"
  model Window "A 3 kW kettle runs for 5 min. An ordinary event, and a derivative needs it. E = 900 kJ"
    parameter Real on = 25300, off = 25600;
    output Real E(unit = "J", start = 0, fixed = true);
  equation
    der(E) = if time >= on and time < off then 3000 else 0;
  end Window;

  model Band "A heater of 1 kW runs while T is between 20 and 21. T rises by 1 K in 200 s. E = 200 kJ"
    parameter Real T0 = 0.5;
    output Real E(unit = "J", start = 0, fixed = true);
    output Real T(start = T0, fixed = true);
  equation
    der(T) = 1 / 200;
    der(E) = if T > 20 and T < 21 then 1000 else 0;
  end Band;

  model Pulse "A smooth bump with no event. E = 1000 * width / 2"
    parameter Real centre = 37800, width = 3000;
    output Real E(unit = "J", start = 0, fixed = true);
  equation
    der(E) = noEvent(if abs(time - centre) < width / 2 then 500 * (1 + cos(6.283185307179586 * (time - centre) / width)) else 0);
  end Pulse;

  model Unneeded "Counts how often T passes 26. No derivative needs the swing"
    parameter Real period = 1200;
    output Real x(start = 1, fixed = true);
    output Integer alarms(start = 0, fixed = true);
    Real T = 24 + 3 * sin(6.283185307179586 * time / period);
  equation
    der(x) = -x / 1e5;
    when T > 26 then
      alarms = pre(alarms) + 1;
    end when;
  end Unneeded;

  model Pipe "A dead time on an input. E = integral of the delayed input"
    parameter Real lag = 1000;
    input Real u(min = 0, max = 1);
    output Real y;
    output Real E(start = 0, fixed = true);
  equation
    y = delay(u, lag);
    der(E) = y;
  end Pipe;

  model Wave "A smooth signal through a dead time of 450 s. y = sin(2 pi (t - 450) / 3600)"
    output Real y = delay(sin(6.283185307179586 * time / 3600), 450);
    output Real x(start = 1, fixed = true);
  equation
    der(x) = -x / 1e5;
  end Wave;

  class Table "Holds 1 MB, as a large CombiTimeTable does"
    extends ExternalObject;
    function constructor
      input Real size;
      output Table table;
    external "C" table = makeTable(size) annotation(Include = "
#ifndef TABLE_C
#define TABLE_C
#include <stdlib.h>
#include <string.h>
__attribute__((weak)) int tables_alive = 0;
__attribute__((weak)) void* makeTable(double n) { tables_alive++; return memset(malloc(n), 1, n); }
__attribute__((weak)) void freeTable(void* p) { tables_alive -= *(char*) p; free(p); }
__attribute__((weak)) double countTables(void* p, double t) { return tables_alive; }
#endif
");
    end constructor;
    function destructor
      input Table table;
    external "C" freeTable(table);
    end destructor;
  end Table;

  function count
    input Table table;
    input Real t;
    output Real n;
  external "C" n = countTables(table, t);
  end count;

  model External "alive = tables constructed and not destroyed. Right value: 1"
    input Real u(min = 0, max = 1);
    Table table = Table(1e6);
    output Real alive = count(table, time);
    output Real x(start = 0.3, fixed = true);
  equation
    1000 * der(x) = u - x;
  end External;

  model Trace "A tracer of 1e-8 kg/kg decays in 600 s. The author asks for a tight tolerance"
    output Real c(start = 1e-8, fixed = true);
  equation
    der(c) = -c / 600;
    annotation(experiment(StopTime = 3600, Tolerance = 1e-13));
  end Trace;

  model Clocked "A synchronous counter with a period of 600 s"
    output Real x(start = 0, fixed = true);
    output Real n;
    Real k(start = 0);
  equation
    der(x) = 1;
    when Clock(600.0) then
      k = previous(k) + 1;
    end when;
    n = hold(k);
  end Clocked;

  model Text "A protected text that an event makes. y = 1 from t = 1000 on"
    output Real y;
    output Real x(start = 0, fixed = true);
  protected
    String stage(start = "none", fixed = true), other(start = "none", fixed = true);
  equation
    der(x) = 1;
    when time > 1000 then
      stage = "stage " + String(integer(time / 1000));
    end when;
    when sample(2000, 600) then
      other = "clock " + String(integer(time / 1000));
    end when;
    y = if stage == "stage 1" then 1 else 0;
  end Text;

  model Setback "The set-back of BOPTEST's bestest_hydronic: the set point should be 15 from 7 h on"
    output Real occupied = if time < 7 * 3600 then 1 else 0;
    output Real setpoint = if occupied > 0 then 21 else 15;
    Real x(start = 20, fixed = true);
  equation
    der(x) = (setpoint - x) / 3600;
  end Setback;

  model TrialStep "A 5 s lag, and a property function with a range check inside a nonlinear equation"
    function property
      input Real T;
      input Real z;
      output Real v;
    algorithm
      assert(T > 200 and T < 500, "T is outside the medium's range");
      v := T / 300 + 0.1 * sin(z);
      annotation(Inline = false);
    end property;
    output Real T(unit = "K", start = 300, fixed = true) "Rises to 349 K, never leaves the range";
    Real z(start = 1);
  equation
    z^3 + z = property(T, z);
    5 * der(T) = 350 - T - z;
  end TrialStep;

  model Inner "Each part hides something between a solver's steps"
    input Real u(min = 0, max = 1);
    Window window(on = on, off = on + 300);
    Band band;
    Setback setback;
    Pipe pipe(u = u);
    parameter Real on = 25530;
  end Inner;

  model Clocks "A sample comes before each tick of the clock"
    Clocked clocked;
    Text text;
    output Integer samples(start = 0, fixed = true);
  equation
    when sample(100, 450) then
      samples = pre(samples) + 1;
    end when;
  end Clocks;

  model Faint "A tracer with neither a nominal value nor a tolerance"
    output Real c(start = 1e-8, fixed = true);
  equation
    der(c) = -c / 600;
  end Faint;

  model Rough "Stiff, with a loop of two unknowns that becomes NaN, and C code that fails, beyond the true path"
    function checked
      input Real x;
      output Real y;
    external "C" y = checked(x) annotation(Include = "#include \"ModelicaUtilities.h\"
static double checked(double x) { if (x < -0.01 || x > 1.01) ModelicaError(\"Beyond the table\"); return x; }");
    end checked;
    input Real u(min = 0, max = 1);
    parameter Real lag = 1e-3;
    output Real x(start = 0, fixed = true), a(start = 1), b(start = 1);
  equation
    lag * der(x) = u - x + 1e-9 * a;
    a ^ 3 + exp(b) = 4 + checked(x);
    sin(a) + b ^ 3 + b = 3 + x;
    assert(x < 0.5, "The correlation is not valid past one half", AssertionLevel.warning);
  end Rough;

  model Shares "A linear system whose unknowns are parameters"
    parameter Real total = 6;
    parameter Real a(fixed = false), b(fixed = false), c(fixed = false);
    output Real x(start = 0, fixed = true);
  initial equation
    a + b + c = total;
    a * total - 2 * b - c = -1;
    a + b * total - 4 * c = 1;
  equation
    der(x) = a + 10 * b + 100 * c;
  end Shares;
end Traps;
