within BuildingCosim.Valve;
model Actuator "A motor of limited speed that drags a sticking stem through a linkage with play"
  parameter Real stroke_time(unit = "s") "Time from closed to open";
  parameter Real backlash(unit = "1") "Whole width of the play";
  parameter Real stiction(unit = "1") "Travel beyond the play that frees a stuck stem";
  parameter Real position_start(unit = "1") "Position at the start";
  constant Real tau(unit = "s") = 0.5 "Time in which the motor settles and the stem slips";
  constant Real seating(unit = "1") = 0.02 "Within this distance of an end the motor overtravels";
  constant Real seat(unit = "1") = 1e-12 "Closed; decay to an exact zero would end in slow subnormal numbers";
  input Real command(unit = "1") "Position asked for";
  Real motor(unit = "1", start = position_start, fixed = true, nominal = 1) "Position of the motor";
  Real stem(unit = "1", start = position_start, fixed = true, nominal = 1) "Position of the stem";
  Real grip(unit = "1", start = 1, fixed = true, nominal = 100)
    "1 when stuck, 0 when sliding; it acts through stiction, a hundredth or less, hence its nominal value";
  Real position(unit = "1") = clamp(stem, 0, 1) "Position of the valve";
protected
  parameter Real overtravel = (backlash / 2 + stiction) / seating;
  parameter Real braking = (tau / stroke_time) ^ 2 "Square of the distance at which the motor slows down";
  parameter Real breakaway = (0.05 * stiction) ^ 2 + 1e-10 "Square of the pull that halves the grip";
  Real target = clamp(command, 0, 1);
  Real error = target + overtravel * (max(target - 1 + seating, 0) - max(seating - target, 0)) - motor;
  Real slack = backlash / 2 + stiction * grip "How far the motor can be from the stem without moving it";
  Real pull = clamp(clamp(stem, motor - slack, motor + slack), seat, 1) - stem;
initial equation
  assert(stroke_time > 0, getInstanceName() + ": stroke_time must be above zero");
  assert(backlash >= 0, getInstanceName() + ": backlash must not be negative");
  assert(stiction >= 0, getInstanceName() + ": stiction must not be negative");
  assert(position_start >= 0 and position_start <= 1, getInstanceName() + ": position_start must lie between 0 and 1");
equation
  der(motor) = error / (stroke_time * sqrt(error * error + braking));
  der(stem) = pull / tau;
  der(grip) = (breakaway / (breakaway + pull * pull) - grip) / tau;
  annotation(Documentation(info = "<html><p>Inside the slack the stem stands exactly still. Once it moves it loses
its grip, so the slack shrinks and the stem jumps by nearly the stiction; at rest the grip returns. This gives
hysteresis and stick-slip with no event. Overtravel lets commands of 0 and 1 reach the end stops.</p></html>"));
end Actuator;
