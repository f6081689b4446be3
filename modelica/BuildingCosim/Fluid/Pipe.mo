within BuildingCosim.Fluid;
model Pipe "Transport delay in an insulated pipe or duct, as a chain of volumes: the mean delay is mass over flow"
  parameter Integer n = 4 "Number of volumes";
  parameter Real cp(unit = "J/(kg.K)") "Specific heat";
  parameter Real mass(unit = "kg") "Mass held";
  parameter Real T_start(unit = "K") "Temperature at the start";
  Inlet inlet;
  Outlet outlet;
  Volume volume[n](each cp = cp, each mass = mass / n, each T_start = T_start);
equation
  connect(inlet, volume[1].inlet);
  for i in 2:n loop
    connect(volume[i - 1].outlet, volume[i].inlet);
  end for;
  connect(volume[n].outlet, outlet);
end Pipe;
