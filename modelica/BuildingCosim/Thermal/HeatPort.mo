within BuildingCosim.Thermal;
connector HeatPort "A place where heat crosses from one component to another"
  Real T(unit = "K", start = 293.15, nominal = 300) "Temperature";
  flow Real Q_flow(unit = "W") "Heat flow into the component";
end HeatPort;
