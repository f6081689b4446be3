within BuildingCosim.Luminaire;
model LightEngine "LEDs on a heat sink: they give less light as they warm, and their heat comes late"
  parameter Real P_rated(unit = "W") "Power at full output";
  parameter Real efficacy(unit = "lm/W") "At full output, once warm";
  parameter Real droop(unit = "1/K") "Light lost per kelvin";
  parameter Real tau(unit = "s") "Time constant of the heat sink";
  parameter Real T_room(unit = "K") "Temperature around the luminaire";
  constant Real rise(unit = "K") = 35 "Heat sink above the room at full output";
  constant Real radiant_efficacy(unit = "lm/W") = 320 "Lumens in a watt of white LED light";
  final parameter Real G(unit = "W/K") = P_rated * (1 - efficacy / radiant_efficacy) / rise;
  input Real drive(unit = "1") "Share of full output";
  input Real P(unit = "W") "Electric power";
  Thermal.HeatPort room "Takes the heat of the sink and the light, which the room's surfaces absorb";
  Thermal.HeatCapacitor sink(C = G * tau, T_start = T_room);
  Thermal.Conductor fins(G = G);
  Thermal.HeatSource losses(Q_flow = P - P_light);
  Thermal.HeatSource light(Q_flow = P_light);
  Real relative_flux(unit = "1") = drive * (1 - droop * (sink.T - T_room - rise)) "Light as a share of rated";
  Real P_light(unit = "W") = relative_flux * P_rated * efficacy / radiant_efficacy "Power that leaves as light";
initial equation
  assert(P_rated > 0, getInstanceName() + ": P_rated must be above zero");
  assert(tau > 0, getInstanceName() + ": tau must be above zero");
  assert(efficacy > 0 and efficacy < radiant_efficacy,
    getInstanceName() + ": efficacy must lie between 0 and radiant_efficacy");
equation
  connect(losses.port, sink.port);
  connect(sink.port, fins.a);
  connect(fins.b, room);
  connect(light.port, room);
end LightEngine;
