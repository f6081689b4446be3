within BuildingCosim.Thermal;
model Room "The inner surfaces of a room, which exchange heat with its air and radiate to each other"
  parameter Integer surfaces(min = 1) "Number of surfaces";
  parameter Real area[surfaces](each unit = "m2", each min = 0) "Area of each; zero leaves a surface out";
  parameter Real resistance[surfaces](each unit = "m2.K/W") "From each port in `behind` to its surface";
  parameter Real convection[surfaces](each unit = "W/(m2.K)") "Coefficient from each surface to the air";
  parameter Real radiation[surfaces](each unit = "W/(m2.K)") = fill(indoor_radiation, surfaces)
    "Coefficient from each surface to the radiant temperature";
  parameter Real solar_share[surfaces](each unit = "1") = zeros(surfaces) "Share of the solar gain that each absorbs";
  input Real radiant_gain(unit = "W") "From people and equipment; the surfaces share it by area";
  input Real solar_gain(unit = "W") "Through the windows";
  HeatPort air;
  HeatPort behind[surfaces] "A Wall's port `inside`, or for a window the outdoors";
  Real radiant_temperature(unit = "K") "The temperature at which the surfaces' radiation sums to zero";
  Real surface_temperature[surfaces](each unit = "K") "Temperature of each surface";
protected
  // The surfaces store no heat. Their balances are solved here, so that the FMU holds no algebraic loop.
  parameter Real conduction[surfaces] = {1 / resistance[i] for i in 1:surfaces};
  parameter Real film[surfaces] = {1 / (conduction[i] + convection[i] + radiation[i]) for i in 1:surfaces};
  parameter Real per_area = 1 / sum(area);
  parameter Real solar_per_area[surfaces] = {solar_share[i] / max(area[i], 1e-9) for i in 1:surfaces};
  parameter Real weight[surfaces] = radiation .* area .* film
    / sum(radiation[i] * area[i] * (1 - radiation[i] * film[i]) for i in 1:surfaces)
    "Rise of the radiant temperature for each W/m2 that reaches a surface";
  parameter Real behind_weight[surfaces] = weight .* conduction;
  parameter Real air_weight = weight * convection;
  parameter Real radiant_weight = sum(weight) * per_area;
  parameter Real solar_weight = weight * solar_per_area;
initial equation
  for i in 1:surfaces loop
    assert(area[i] >= 0, getInstanceName() + ": no area may be negative");
    assert(resistance[i] > 0, getInstanceName() + ": each resistance must be above zero");
    assert(convection[i] >= 0 and radiation[i] >= 0, getInstanceName() + ": no convection or radiation may be negative");
  end for;
equation
  radiant_temperature = behind_weight * behind.T + air_weight * air.T + radiant_weight * radiant_gain + solar_weight * solar_gain;
  for i in 1:surfaces loop
    surface_temperature[i] = film[i] * (conduction[i] * behind[i].T + convection[i] * air.T
      + radiation[i] * radiant_temperature + per_area * radiant_gain + solar_per_area[i] * solar_gain);
    behind[i].Q_flow = area[i] * conduction[i] * (behind[i].T - surface_temperature[i]);
  end for;
  air.Q_flow = sum(convection[i] * area[i] * (air.T - surface_temperature[i]) for i in 1:surfaces);
end Room;
