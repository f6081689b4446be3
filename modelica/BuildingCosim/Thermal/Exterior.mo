within BuildingCosim.Thermal;
model Exterior "Air, sun and sky as one sol-air temperature, behind the resistance of the surface film"
  parameter Real convection(unit = "W/(m2.K)") "Coefficient of convection";
  parameter Real radiation(unit = "W/(m2.K)") = outdoor_radiation "Coefficient of long-wave radiation";
  parameter Real absorptance(unit = "1", min = 0, max = 1) = 0.6 "Share of the sun that the surface absorbs";
  parameter Real sky_view(unit = "1", min = 0, max = 1) = 0.5 "Share of the view that is sky; the rest is as warm as the air";
  final parameter Real resistance(unit = "m2.K/W") = 1 / (convection + radiation) "Of the film: add it to the connected wall";
  input Real air_temperature(unit = "K") "Outdoor air";
  input Real sky_temperature(unit = "K") "Black-body temperature of the sky";
  input Real irradiance(unit = "W/m2") "Sun on the surface";
  HeatPort port;
initial equation
  assert(convection + radiation > 0, getInstanceName() + ": convection and radiation must add up to more than zero");
  assert(absorptance >= 0 and absorptance <= 1, getInstanceName() + ": absorptance must lie between 0 and 1");
  assert(sky_view >= 0 and sky_view <= 1, getInstanceName() + ": sky_view must lie between 0 and 1");
equation
  port.T = air_temperature + resistance * (absorptance * irradiance + sky_view * radiation * (sky_temperature - air_temperature));
end Exterior;
